"""The `beliefgym` command: parsing and messages only."""
