"""From a dataset to models and scores."""
