"""The learned models and their weights."""
