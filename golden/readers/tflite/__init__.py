"""TensorFlow Lite's files, read into a network. Importing this package imports ``tflite``."""

from .reader import read_tflite

__all__ = ["read_tflite"]
