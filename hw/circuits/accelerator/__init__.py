"""The accelerator: the engine and the mover behind AXI. See docs/accelerator.md."""
