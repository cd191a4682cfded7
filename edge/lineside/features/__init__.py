"""Features for batches of records. Training imports these, so that each exists once."""
