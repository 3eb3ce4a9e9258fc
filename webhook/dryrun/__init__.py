"""`review`, `preview`, `simulate` and `explain`, as values. Nothing here does I/O."""
