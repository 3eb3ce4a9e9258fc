"""Flask, gunicorn and TLS around the admission code."""
