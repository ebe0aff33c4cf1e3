"""TrackedSearch, autolog, and the story of one tracked fit."""
