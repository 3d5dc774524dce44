"""What the simulated SoC and the board's have in common."""

PRESET = "ecp5-85f"
CLOCK = 75_000_000
SOC_OPTIONS = {
    "cpu_type": "vexriscv",
    "integrated_rom_size": 0x10000,
    "integrated_sram_size": 0x2000,
    # With no date in it, the same sources give the same bitstream.
    "ident_version": False,
}
L2_BYTES = 8192
