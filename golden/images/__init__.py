"""Pictures: reading them, and fitting them to a network's input."""

from .inputs import image_paths, is_picture, prepare_picture, read_input, read_inputs
from .pictures import read_picture

__all__ = ["image_paths", "is_picture", "prepare_picture", "read_input", "read_inputs", "read_picture"]
