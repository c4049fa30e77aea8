"""Histories of how trips ran, and training and replay on them."""
