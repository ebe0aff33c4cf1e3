"""Fits and scores the candidates of a search on its folds. It never imports MLflow."""
