"""A config file and a data file in, scikit-learn searches out."""
