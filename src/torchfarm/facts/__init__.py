"""What is known: results, the contents of releases, GPUs and systems. Nothing here runs a cell."""
