"""One recipe for each kind of model: data in, calibrated model out."""
