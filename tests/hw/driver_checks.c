/* The driver against registers that are only a script. Prints what it sees. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "macc9_network.h"

static uint8_t *image;
static uint32_t polls, polls_needed, polls_a_descriptor;
static int started, quiet;

static uint32_t get(void *context, uint32_t offset)
{
    switch (offset) {
    case MACC9_REG_IDENTITY: return MACC9_IDENTITY;
    case MACC9_REG_VERSION: return MACC9_VERSION;
    case MACC9_REG_BUILD: return MACC9_NETWORK_BUILD;
    case MACC9_REG_POSITION: return polls / polls_a_descriptor;
    case MACC9_REG_STATUS:
        if (started && ++polls == polls_needed && !quiet)
            puts("done");
        return !started ? 0 : polls == polls_needed ? MACC9_STATUS_DONE : MACC9_STATUS_BUSY;
    }
    return 0;
}

static void set(void *context, uint32_t offset, uint32_t value)
{
    if (offset != MACC9_REG_CONTROL)
        return;
    started = value == MACC9_CONTROL_START;
    if (!quiet || !started)
        puts(started ? "start" : "abort");
}

static void flush(void *context, void *start, size_t bytes)
{
    printf("%s flush %td %zu\n", (char *)context, (uint8_t *)start - image, bytes);
}

static void invalidate(void *context, void *start, size_t bytes)
{
    printf("%s invalidate %td %zu\n", (char *)context, (uint8_t *)start - image, bytes);
}

static void run(macc9_core *core, uint32_t limit, uint32_t needed, uint32_t a_descriptor)
{
    core->poll_limit = limit, polls_needed = needed, polls_a_descriptor = a_descriptor;
    polls = 0, started = 0;
    macc9_result result = macc9_run(core, 0);
    printf("%d after %u\n", result, polls);
}

/* Planes of 169 bytes, at every alignment of both sides. No byte beside them may change. */
static int copies(void)
{
    const macc9_tensor tensor = {"", 8, 3, 13, 13, 176, 1};
    uint8_t shared[560], expected[560], from[520], to[520];
    for (size_t at = 0; at < sizeof from; at++)
        from[at] = (uint8_t)(at % 251 + 1);
    for (int theirs = 0; theirs < 4; theirs++) {
        for (int ours = 0; ours < 4; ours++) {
            macc9_core core = {.image = shared + theirs};
            memset(shared, 0, sizeof shared), memset(expected, 0, sizeof expected), memset(to, 0, sizeof to);
            for (int channel = 0; channel < 3; channel++)
                memcpy(expected + theirs + 8 + 176 * channel, from + ours + 169 * channel, 169);
            macc9_put(&core, &tensor, from + ours);
            macc9_get(&core, &tensor, to + ours);
            if (memcmp(shared, expected, sizeof shared))
                return 1;
            if (memcmp(to + ours, from + ours, 507) || to[ours + 507])
                return 1;
        }
    }
    return 0;
}

int main(int count, char **arguments)
{
    if (strcmp(arguments[1], "copies") == 0)
        return copies();
    macc9_core core = {.read = get, .write = set, .context = "mine"};
    image = malloc(MACC9_MEMORY_BYTES);
    if (!fread(image, MACC9_FILE_BYTES, 1, fopen("macc9_image.bin", "rb")))
        return 1;
    if (macc9_open(&core, image, MACC9_MEMORY_BYTES, 0) != MACC9_OK)
        return 1;
    if (strcmp(arguments[1], "caches") == 0) {
        core.flush = flush, core.invalidate = invalidate;
        run(&core, 0, 3, 1);
        return 0;
    }
    quiet = 1;
    run(&core, 10, 95, 10);
    run(&core, 10, 0, 1000);
    run(&core, 0, 0, 0xffffffff);
    return 0;
}
