"""The fare of a journey."""
