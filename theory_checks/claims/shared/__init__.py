"""Statistics and pictures that several claims use."""
