"""Run a plan: scheduling, deadlines, progress and resuming."""
