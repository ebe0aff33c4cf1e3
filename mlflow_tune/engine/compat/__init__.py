"""scikit-learn's private names, the seam in its search, and the way round both."""
