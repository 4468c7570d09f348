"""Drives cells through locks, environments and suites to results."""
