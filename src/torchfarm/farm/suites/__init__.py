"""Finds the suites, runs them in an environment and judges what happened."""
