"""Padding jagged data to dense, and back."""

__all__: list[str] = []
