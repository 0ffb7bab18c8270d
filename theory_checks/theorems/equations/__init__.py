"""What must hold on every sample, written as the two sides of each equation."""
