"""One tracked fit: where the engine, the store and the progress display meet."""
