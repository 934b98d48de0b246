"""Running simulators and keeping their runs."""
