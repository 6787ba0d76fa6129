"""Quantized max pooling."""

__all__: list[str] = []
