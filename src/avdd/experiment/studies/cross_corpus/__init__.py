"""The `cross_corpus` study: training on some corpora and testing on another."""
