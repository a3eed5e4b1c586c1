"""What every fit to cases shares: folds, samples, what may change, backpropagation, calibration and cut-offs."""
