"""From a table to the rows, columns and splits that the searches use."""
