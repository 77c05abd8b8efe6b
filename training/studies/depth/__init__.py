"""`infer camera` and `infer scene`."""
