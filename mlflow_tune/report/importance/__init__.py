"""The page of an analysis: what mattered in one search, or across the data sets of a study."""
