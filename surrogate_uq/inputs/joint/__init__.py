"""The joint distribution of a simulator's inputs."""

from .inputs import Inputs, as_inputs

__all__ = ["Inputs", "as_inputs"]
