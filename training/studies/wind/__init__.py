"""The wind, from the logs of real flights."""
