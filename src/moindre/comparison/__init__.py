"""`compare`: every model on the same folds."""
