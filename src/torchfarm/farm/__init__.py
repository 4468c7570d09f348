"""Takes a matrix through locks and environments to results."""
