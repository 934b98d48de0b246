"""Which inputs matter: Sobol indices, Shapley effects and main-effect curves."""
