"""Padding jagged data to dense, and back."""
