"""Designs with known faults, for measuring the diagnosis. Nothing here imports ``macc9.golden.checking``."""
