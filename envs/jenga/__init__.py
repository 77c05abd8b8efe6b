"""The `jenga` world: its options, rules and drawing."""
