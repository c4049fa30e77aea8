"""Readers of earlier network formats."""
