"""Labelling a turns table or a recordings table on a page."""
