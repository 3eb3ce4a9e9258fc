"""`python -m benchmarks [NAME...]`. Each figure is a ratio within one run that checks its answers."""
