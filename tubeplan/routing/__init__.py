"""Requests, the objective, and the exact searches that minimise it."""
