"""A model that changes while it runs: by edits to its file, and by new values for its lists."""
