"""Numba loops. They take plain arrays, and call only kernels of their own file, since the cache misses other edits."""
