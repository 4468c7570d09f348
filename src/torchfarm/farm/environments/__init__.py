"""Builds a lock into a place where commands run: a venv or a container."""
