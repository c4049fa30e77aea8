"""The GATv2 reference models, which learn one map. They need torch."""
