"""One module for each command of the CLI. They import their work late, so that the others start quickly."""
