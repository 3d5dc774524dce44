"""The readers of model files, side by side. Each builds a ``Network``, and none imports another."""
