"""Deduplicating ids."""
