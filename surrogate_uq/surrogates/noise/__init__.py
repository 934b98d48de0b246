"""The distribution of a random simulator's output as a function of its inputs."""
