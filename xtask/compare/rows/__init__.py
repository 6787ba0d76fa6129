"""The calls that are timed: one module for each family of operators."""
