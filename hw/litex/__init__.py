"""The accelerator in a LiteX SoC. It needs the ``litex`` extra. See docs/integration.md."""

from .accelerator import add_accelerator

__all__ = ["add_accelerator"]
