"""A statistic as a curve over one input, and where that curve meets a level."""
