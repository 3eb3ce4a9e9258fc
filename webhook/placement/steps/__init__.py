"""What is done about a pod in each of its states, once its tiers are assessed."""
