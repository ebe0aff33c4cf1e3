"""Statistics that several features share. They take records, and draw nothing."""
