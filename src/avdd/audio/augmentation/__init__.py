"""Simulated rooms, noise, microphones, codecs and excerpts."""
