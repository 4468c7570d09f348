"""Renders stored results."""
