"""`evaluate`, which reports on a model before it ships, and `predict`, which applies one."""
