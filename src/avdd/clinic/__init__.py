"""Screening, grading and monitoring of patients' voices."""
