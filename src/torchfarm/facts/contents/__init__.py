"""What each release contains: its modules and names, the symbols that torch exports, and torch's builds."""
