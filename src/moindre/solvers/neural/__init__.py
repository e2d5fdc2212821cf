"""Trains networks: one backpropagation, and five optimisers over it."""
