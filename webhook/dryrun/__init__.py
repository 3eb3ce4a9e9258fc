"""The commands that change nothing, with their results as values. Nothing here does I/O."""
