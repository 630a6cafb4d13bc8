"""The feature importance study: feature families and frequency bands, with ablation."""
