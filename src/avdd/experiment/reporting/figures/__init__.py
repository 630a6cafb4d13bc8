"""Figures, drawn without pyplot so that they need no display."""
