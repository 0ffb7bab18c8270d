"""What generates the data, over which parameters, and what is true there."""
