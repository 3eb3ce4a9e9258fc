"""What new or edited rules would do to a cluster's workloads. Every figure comes from a simulation."""

from webhook.dryrun.diff.forecast import Change, Forecast, Setup, forecast

__all__ = ["Change", "Forecast", "Setup", "forecast"]
