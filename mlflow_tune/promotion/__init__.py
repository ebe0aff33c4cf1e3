"""promote(): the evidence, the decision and its record."""
