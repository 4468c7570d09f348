"""One module for each command: its options, and its steps. `main` loads the one that is called."""
