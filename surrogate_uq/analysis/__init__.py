"""From a model and inputs to estimates."""
