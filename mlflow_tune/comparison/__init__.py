"""compare(): which search won, and whether the difference is real."""
