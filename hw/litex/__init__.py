"""The accelerator in a LiteX SoC. It needs the ``litex`` extra. See docs/integration.md."""

try:
    from .accelerator import add_accelerator
except ModuleNotFoundError as error:
    error.add_note("Install macc9 with its litex extra: pip install '.[litex]'")
    raise

__all__ = ["add_accelerator"]
