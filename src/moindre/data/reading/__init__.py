"""Reads tables as people save them. Libraries decode and split; this decides what the rows and cells mean."""
