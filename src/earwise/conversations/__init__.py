"""Calls: from turns to dialog acts."""
