"""Kubernetes objects, plans, and what a decision may ask of a cluster."""
