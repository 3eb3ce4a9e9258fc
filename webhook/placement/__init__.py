"""Decisions as values: how a pod enters its tiers, what a cap counts, and the patch that follows."""
