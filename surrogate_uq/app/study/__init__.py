"""A study file, and what the commands do with it."""
