"""Ways to sample where rare events lie."""
