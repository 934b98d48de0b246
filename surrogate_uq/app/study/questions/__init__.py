"""What a study file asks beyond the statistics: a calibration, sweeps and alternatives."""
