"""The engine: convolutions and max pools on streams. See docs/hardware.md."""
