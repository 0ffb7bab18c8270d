"""Pure functions: a table of replications goes in, and intervals, effects and a verdict come out."""
