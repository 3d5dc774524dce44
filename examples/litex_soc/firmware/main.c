/* Runs the network on each frame, and sends every layer's codes over the UART.

   A line is "frame 1 layer_09: " and then words of 32 bits in hexadecimal, with the first code in the
   lowest bits. Odd frames poll, and even ones wait for the interrupt. */
#include <generated/csr.h>
#include <generated/mem.h>
#include <irq.h>
#include <system.h>

#include "macc9_network.h"

#if MACC9_RUNS != 1 || MACC9_INPUTS != 1
#error "This firmware runs no layers of its own, so it needs a network of one input and one run"
#endif

enum { LINE_WORDS = 64 };

/* From data.S. */
extern const uint32_t image_file[];
extern const uint8_t frames[], frames_end[];

/* The firmware is in the lower half of the DRAM. */
static uint32_t *const memory = (uint32_t *)(MAIN_RAM_BASE + MAIN_RAM_SIZE / 2);
static uint32_t *const codes = (uint32_t *)(MAIN_RAM_BASE + MAIN_RAM_SIZE / 4 * 3);

/* LiteX can only sweep whole caches, and that both writes back and invalidates. The data cache comes
   first, or it would answer the reads that sweep the L2 cache. */
static void sweep_caches(void *context, void *start, size_t bytes)
{
    (void)context, (void)start, (void)bytes;
    flush_cpu_dcache();
    flush_l2_cache();
}

static macc9_core core = {
    .registers = (volatile uint32_t *)MACC9_BASE,
    .flush = sweep_caches,
    .invalidate = sweep_caches,
};
static volatile macc9_result outcome;

/* LiteX's start-up code calls this for every interrupt. */
void isr(void)
{
    if (irq_pending() & irq_getmask() & 1 << MACC9_INTERRUPT)
        outcome = macc9_finish(&core);
}

static macc9_result run_with_interrupt(void)
{
    outcome = MACC9_ERROR_BUSY;
    macc9_result result = macc9_start(&core, 0, 1);
    if (result != MACC9_OK)
        return result;
    while (outcome == MACC9_ERROR_BUSY) {
        /* The processor is free for other work. The core's own timeout ends a run that hangs. */
    }
    return outcome;
}

static void send(const char *text)
{
    for (; *text; text++) {
        while (uart_txfull_read()) {
        }
        uart_rxtx_write(*text);
    }
}

static void send_number(uint32_t number)
{
    if (number >= 10)
        send_number(number / 10);
    send((char[]){'0' + number % 10, 0});
}

/* Nearly all of the log. One look at the UART's queue serves nine characters. */
static void send_word(uint32_t word)
{
    while (!uart_txempty_read()) {
    }
    uart_rxtx_write(' ');
#pragma GCC unroll 8
    for (int shift = 28; shift >= 0; shift -= 4)
        uart_rxtx_write("0123456789abcdef"[word >> shift & 15]);
}

static size_t bytes_of(const macc9_tensor *tensor)
{
    return tensor->channels * tensor->rows * tensor->columns * tensor->value_bytes;
}

static void send_tensor(uint32_t frame, const macc9_tensor *tensor)
{
    size_t words = (bytes_of(tensor) + 3) / 4;
    codes[words - 1] = 0;
    macc9_get(&core, tensor, codes);
    for (size_t at = 0; at < words;) {
        send("frame "), send_number(frame), send(" "), send(tensor->name), send(":");
        do
            send_word(codes[at++]);
        while (at < words && at % LINE_WORDS);
        send("\r\n");
    }
}

static macc9_result run_frames(void)
{
    for (size_t at = 0; at < MACC9_FILE_BYTES / 4; at++)
        memory[at] = image_file[at];
    macc9_result result = macc9_open(&core, memory, MACC9_MEMORY_BYTES, (uintptr_t)memory);
    if (result != MACC9_OK)
        return result;

    uint32_t frame = 1;
    for (const uint8_t *input = frames; input < frames_end; input += bytes_of(MACC9_INPUT_0), frame++) {
        macc9_put(&core, MACC9_INPUT_0, input);
        result = frame % 2 ? macc9_run(&core, 0) : run_with_interrupt();
        if (result != MACC9_OK)
            return result;
        send("macc9: frame "), send_number(frame), send(" took ");
        send_number(macc9_register(&core, MACC9_REG_CYCLES)), send(" cycles\r\n");
        /* Even frames go backwards. They start with what the caches saw last, where stale values would be. */
        for (size_t n = 0; n < MACC9_TENSORS; n++) {
            const macc9_tensor *tensor = &macc9_tensors[frame % 2 ? n : MACC9_TENSORS - 1 - n];
            if (tensor != MACC9_INPUT_0)
                send_tensor(frame, tensor);
        }
    }
    return MACC9_OK;
}

int main(void)
{
    macc9_ev_enable_write(1);
    irq_setmask(1 << MACC9_INTERRUPT);
    irq_setie(1);
    macc9_result result = run_frames();
    send("macc9: finished with "), send(macc9_describe(result)), send("\r\n");
    return 0;
}
