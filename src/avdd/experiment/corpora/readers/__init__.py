"""One reader per kind of corpus."""
