"""Sparse polynomial chaos: basis, term selection, error model and compiled loops."""
