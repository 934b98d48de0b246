"""The search for hyperparameters, compiled: derivatives of kernels, the likelihood, and its steps."""
