"""Loops over designs, surrogates and analyses."""
