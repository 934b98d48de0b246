"""Means and covariances from a handful of runs at chosen points."""
