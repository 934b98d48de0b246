"""Choosing the runs that narrow a figure most."""
