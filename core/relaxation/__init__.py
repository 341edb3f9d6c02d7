"""Relaxation of crystals with a machine-learned potential."""
