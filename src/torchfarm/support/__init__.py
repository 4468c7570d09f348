"""Plumbing that knows nothing of torch: errors, files, processes, YAML and secrets."""
