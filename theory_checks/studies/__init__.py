"""Studies: several methods on the same samples, over a design. The replications are simulated, or read from a file."""
