"""Labels and policies in, a Plan out. Only this package knows the vendors' formats."""
