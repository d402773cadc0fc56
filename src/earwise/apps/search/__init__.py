"""Searching an archive of calls."""
