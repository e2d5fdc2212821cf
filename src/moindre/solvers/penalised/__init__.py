"""Elastic-net paths (Friedman, Hastie and Tibshirani, 2010)."""
