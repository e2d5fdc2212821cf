"""Smooth terms: their bases and penalties (Wood, Generalized Additive Models, 2017, chapter 5)."""
