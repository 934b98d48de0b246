"""What is uncertain: laws, dependence, and the map to and from the unit cube."""
