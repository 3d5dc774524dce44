"""The Amaranth components: arithmetic units, the PE, the engine and the accelerator."""
