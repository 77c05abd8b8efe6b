"""Floor plans, laser logs and drawing for the worlds of a wheeled robot."""
