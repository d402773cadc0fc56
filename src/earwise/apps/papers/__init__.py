"""Reruns the tables of the two papers. Needs the `train` extra."""
