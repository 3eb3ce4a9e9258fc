"""The scheduler's filters: whether a pod fits a node, and why not."""

from webhook.fit.coverage import uncovered
from webhook.fit.objection import Objection, summarize
from webhook.fit.shapes import shape
from webhook.fit.snapshot import Snapshot

__all__ = ["Objection", "Snapshot", "shape", "summarize", "uncovered"]
