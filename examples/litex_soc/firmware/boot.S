/* The simulation's ROM. It does what LiteX's BIOS does last: load the firmware into DRAM, and jump to it. */
    .global _start
_start:
    la a0, firmware
    la a1, firmware_end
    li a2, MAIN_RAM
1:  lw a3, 0(a0)
    sw a3, 0(a2)
    addi a0, a0, 4
    addi a2, a2, 4
    bltu a0, a1, 1b
    fence.i
    li a2, MAIN_RAM
    jr a2

    .balign 4
firmware:
    .incbin "firmware.bin"
firmware_end:
