"""The gradients of the gathers."""
