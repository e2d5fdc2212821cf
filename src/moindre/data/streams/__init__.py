"""Rows that stay where they are, in files or on a cluster, and are read a piece at a time."""
