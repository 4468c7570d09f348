"""Runs a command of an existing environment on a simulated GPU."""
