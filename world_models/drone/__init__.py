"""A quadrotor in wind, among known obstacles. See docs/drone.md."""
