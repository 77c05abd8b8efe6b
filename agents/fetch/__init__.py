"""The agents of `fetch`."""
