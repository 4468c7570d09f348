"""Answers a person with an error, from stored results."""
