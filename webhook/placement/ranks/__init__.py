"""Shares, and the ranks by which a scale-in keeps them and keeps zones even."""
