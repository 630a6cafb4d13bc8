"""Further analyses, each a target of the workflow."""
