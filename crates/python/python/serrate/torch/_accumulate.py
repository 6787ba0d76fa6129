"""The gradients of the gathers."""

__all__: list[str] = []
