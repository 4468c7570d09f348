"""Reads matrix.yaml and expands a profile into cells."""
