"""Quantized max pooling."""
