"""The Amaranth components: arithmetic units, the PE, the engine around it, and the accelerator around that."""
