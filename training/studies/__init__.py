"""World models run on users' own files: a module for each kind of `infer` and replication."""
