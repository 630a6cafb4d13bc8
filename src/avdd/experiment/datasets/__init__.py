"""From recordings to folds and feature matrices."""
