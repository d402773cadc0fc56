"""Voice commands: from a clip to an intent with slots."""
