"""Regrouping the columns of pooled embeddings."""

__all__: list[str] = []
