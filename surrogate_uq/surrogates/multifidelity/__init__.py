"""One surrogate from runs at several levels of fidelity."""
