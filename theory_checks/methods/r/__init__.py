"""R functions as estimators."""
