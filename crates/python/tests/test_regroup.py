"""Regrouping the columns of pooled embeddings."""
