"""The agents of `jenga`: beliefs, network, planner, and a rule of thumb."""
