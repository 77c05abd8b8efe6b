"""Training, evaluating and benchmarking, for any world."""
