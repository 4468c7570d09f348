"""Turns a cell into exact versions and hashes, or into the reason why there are none."""
