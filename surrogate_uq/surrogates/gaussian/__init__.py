"""The Gaussian process: kernels, likelihood, posterior and compiled loops."""
