"""Putting podplacer into a cluster, checking it there, and taking it out."""
