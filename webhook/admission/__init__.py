"""A review in, a response out. Nothing here has a side effect."""

from webhook.admission.dispatch import mutate, validate, validate_fence

__all__ = ["mutate", "validate", "validate_fence"]
