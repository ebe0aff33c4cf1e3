"""TrackedSearch and autolog, the steps of one tracked fit, and the finished search."""
