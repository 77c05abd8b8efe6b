"""The food-truck experiment of Baker, Jara-Ettinger, Saxe and Tenenbaum (2017)."""
