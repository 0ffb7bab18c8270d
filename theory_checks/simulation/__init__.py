"""Draw samples and run methods on them: streams, jobs, workers, and the store for resuming."""
