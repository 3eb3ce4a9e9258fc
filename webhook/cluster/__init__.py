"""A View over the API server, and the only code that talks to it."""
