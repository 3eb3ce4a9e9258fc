"""Asking an autoscaler for a node."""
