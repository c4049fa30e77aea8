"""The next-hop and change models: encoder, look-ahead and beam search."""
