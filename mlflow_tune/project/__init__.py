"""Turns a config file and a data file into scikit-learn searches."""
