"""Reads a running Home Assistant into a home file, once or for as long as a server runs."""
