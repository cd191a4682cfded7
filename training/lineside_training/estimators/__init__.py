"""The papers' methods as scikit-learn-style estimators."""
