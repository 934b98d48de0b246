"""The compiled search for hyperparameters: derivatives of kernels, the likelihood, and steps."""
