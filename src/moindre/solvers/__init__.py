"""Numerical methods. They see blocks and summaries, never frames or formulas."""
