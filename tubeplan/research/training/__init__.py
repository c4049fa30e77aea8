"""The training loop and recipes. No query imports this package."""
