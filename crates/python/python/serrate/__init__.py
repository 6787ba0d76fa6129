"""Fast, checked sparse-feature operators. ``import serrate.torch`` gives them to PyTorch."""
