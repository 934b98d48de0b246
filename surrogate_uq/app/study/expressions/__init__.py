"""The expressions of [derived] and [events]: their syntax, and what they may compute."""
