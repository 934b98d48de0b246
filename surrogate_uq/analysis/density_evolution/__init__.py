"""The density of a state that follows a differential equation from an uncertain start."""
