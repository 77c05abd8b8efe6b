"""The generative model of `slam-room`, and the occupancy chart that its agents keep."""
