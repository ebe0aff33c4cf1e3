"""The config file: its keys, and how it is read and printed. Light to import."""
