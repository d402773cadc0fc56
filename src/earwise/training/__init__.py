"""From sources to a model folder. Needs the `train` extra."""
