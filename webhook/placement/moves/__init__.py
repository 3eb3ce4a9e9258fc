"""Why a pod should go, and the one check that it may."""
