"""The HTTP handlers, by audience."""
