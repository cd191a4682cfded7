"""Each paper's experiment, with its own settings and its own rivals."""
