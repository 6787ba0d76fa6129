"""Positions within bags."""

__all__: list[str] = []
