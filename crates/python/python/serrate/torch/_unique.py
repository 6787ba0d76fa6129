"""Deduplicating ids."""

__all__: list[str] = []
