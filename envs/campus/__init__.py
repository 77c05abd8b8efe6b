"""What the two food-truck worlds share: maps, options, spaces and drawing."""
