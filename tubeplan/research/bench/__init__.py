"""Accuracy and speed measurements. No query imports this package."""
