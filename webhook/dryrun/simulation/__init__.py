"""Where every replica would land: the real admission and controller, with a stand-in for the scheduler."""

from webhook.dryrun.simulation.run import simulate
from webhook.dryrun.simulation.scene import set_scene

__all__ = ["set_scene", "simulate"]
