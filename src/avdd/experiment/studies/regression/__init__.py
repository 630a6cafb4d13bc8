"""The tables, figure and report section of the regression of `targets`."""
