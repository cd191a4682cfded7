"""The HTML report written beside each model."""
