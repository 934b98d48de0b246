"""How a statistic changes from one set of inputs to another."""
