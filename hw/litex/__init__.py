"""The accelerator in a LiteX SoC. It needs the ``litex`` extra. See docs/integration.md."""

try:
    from .accelerator import add_accelerator
except ModuleNotFoundError as error:
    error.add_note(
        "Install macc9 with its litex extra: "
        "pip install '.[litex]' in its folder, or pip install 'macc9[litex] @ git+URL'"
    )
    raise

__all__ = ["add_accelerator"]
