"""The cross-validation experiment that the Snakemake workflow runs."""
