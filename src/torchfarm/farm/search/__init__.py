"""`bounds` and `bisect`: searches through the releases of one package."""
