"""What is uncertain: distributions, dependence, and the map to and from the unit cube."""
