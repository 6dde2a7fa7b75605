"""Trains the networks. Only these modules need PyTorch."""
