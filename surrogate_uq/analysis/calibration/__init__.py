"""Bayesian calibration: from measured outputs to a posterior of the inputs."""
