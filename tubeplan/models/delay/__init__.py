"""The delay model: how late each call runs, and what that does to a journey."""
