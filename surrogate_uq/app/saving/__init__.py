"""Fitted surrogates in files that hold data only."""
