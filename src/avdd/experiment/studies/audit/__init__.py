"""The audit study: confidence intervals, confounds, comparisons and subgroups."""
