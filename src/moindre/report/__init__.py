"""Printouts and plots, made from plain results."""
