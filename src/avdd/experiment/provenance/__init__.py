"""How each output was made, who owns it, and whether it is stale."""
