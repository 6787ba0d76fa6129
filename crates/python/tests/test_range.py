"""Positions within bags."""
