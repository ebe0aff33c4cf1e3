"""An experiment's attempts set against each other, for `history` and for its description."""
