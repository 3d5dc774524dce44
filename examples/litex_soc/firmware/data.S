/* The memory image, and the codes of each frame in turn. */
    .section .rodata
    .global image_file, frames, frames_end
    .balign 4
image_file:
    .incbin "macc9_image.bin"
    .balign 4
frames:
    .incbin "frames.bin"
frames_end:
