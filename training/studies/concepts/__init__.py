"""`infer concept`, and the replications of induction and word learning."""
