"""The settings of an experiment, and the registries that they choose from."""
