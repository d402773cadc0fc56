"""Scores a model on labelled data, by running it as users do."""
