"""The matrix products of the default method, which it shares with the solver."""

from ..subspaces.products import Matrix, multiply, place, product, row_lengths

__all__ = ["Matrix", "multiply", "place", "product", "row_lengths"]
