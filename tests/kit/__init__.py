"""Real parts in miniature: tiny wheels, a package index on loopback, and a project that runs the real command."""
