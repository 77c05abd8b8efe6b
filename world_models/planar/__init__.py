"""Parts for a wheeled robot with a lidar on a flat floor."""
