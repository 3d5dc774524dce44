"""The .m9 file of a quantised network. See docs/quantization.md."""

from .archive import is_quantized_file, load_quantized, save_quantized

__all__ = ["is_quantized_file", "load_quantized", "save_quantized"]
