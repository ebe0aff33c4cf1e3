"""Searches side by side: `compared.compare_records` is the way in."""
