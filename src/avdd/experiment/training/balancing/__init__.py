"""Class balancing of the training rows: one function and one registry entry per method."""
