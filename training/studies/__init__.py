"""World models run on users' own files: one module for each kind of `beliefgym infer`."""
