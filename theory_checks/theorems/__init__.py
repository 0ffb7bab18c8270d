"""The theorems of point estimation, as claims about the bundled estimators."""
