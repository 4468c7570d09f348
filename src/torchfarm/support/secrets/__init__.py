"""Keeps secrets, private hosts and this machine's paths out of everything that is stored or shown."""
