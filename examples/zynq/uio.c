/* Runs frames on the core from Linux, through a UIO device. See README.md.
   It is tested against the simulated core, with a stand-in for the kernel. No board has run it. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "macc9_network.h"

#if MACC9_RUNS != 1 || MACC9_INPUTS != 1
#error "This program runs no layers of its own, so it needs a network of one input and one run"
#endif

/* The two `reg` entries of macc9.dtsi. */
enum { REGISTER_MAP, MEMORY_MAP };
enum { PATIENCE_MS = 10000, FAILED = 2 };

static int fail(const char *what, const char *why)
{
    fprintf(stderr, "error: %s: %s\n", what, why);
    return FAILED;
}

/* A number that the kernel gives about a map, or 0. */
static unsigned long map_property(const char *device, int map, const char *property)
{
    char path[128];
    unsigned long value = 0;
    snprintf(path, sizeof path, "/sys/class/uio/%s/maps/map%d/%s", device, map, property);
    FILE *file = fopen(path, "r");
    if (file) {
        if (fscanf(file, "%lx", &value) != 1)
            value = 0;
        fclose(file);
    }
    return value;
}

/* UIO takes the number of the map as an offset in pages. It maps uncached, so the driver needs no hooks. */
static void *map_device(int uio, int map, size_t bytes)
{
    return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, uio, map * sysconf(_SC_PAGESIZE));
}

static int read_exactly(const char *path, void *to, size_t bytes)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return fail(path, strerror(errno));
    int fits = fread(to, 1, bytes, file) == bytes && fgetc(file) == EOF;
    fclose(file);
    if (!fits)
        fprintf(stderr, "error: %s: expected exactly %zu bytes\n", path, bytes);
    return fits ? 0 : FAILED;
}

static size_t bytes_of(const macc9_tensor *tensor)
{
    return (size_t)tensor->channels * tensor->rows * tensor->columns * tensor->value_bytes;
}

static macc9_result run(macc9_core *core, int uio)
{
    struct pollfd interrupt = {.fd = uio, .events = POLLIN};
    uint32_t unmask = 1, count;
    macc9_result result = macc9_start(core, 0, 1);
    if (result != MACC9_OK)
        return result;
    do {
        /* The kernel masks the interrupt each time that it comes. It is a level, so none is lost. */
        if (write(uio, &unmask, 4) != 4 || poll(&interrupt, 1, PATIENCE_MS) != 1 || read(uio, &count, 4) != 4) {
            macc9_abort(core);
            fail("no interrupt came", "check IRQ_F2P and the device tree");
            return MACC9_ERROR_TIMEOUT;
        }
        result = macc9_finish(core);
    } while (result == MACC9_ERROR_BUSY);
    return result;
}

static int write_layers(const macc9_core *core, const char *path, void *codes)
{
    FILE *file = fopen(path, "wb");
    if (!file)
        return fail(path, strerror(errno));
    for (const macc9_tensor *tensor = macc9_tensors; tensor < macc9_tensors + MACC9_TENSORS; tensor++) {
        if (tensor != MACC9_INPUT_0) {
            macc9_get(core, tensor, codes);
            fwrite(codes, 1, bytes_of(tensor), file);
        }
    }
    int damaged = ferror(file);
    return fclose(file) || damaged ? fail(path, strerror(errno)) : 0;
}

int main(int count, char **arguments)
{
    static uint32_t own[MACC9_MEMORY_BYTES / 4];
    if (count < 5 || count % 2 == 0)
        return fail("usage", "uio uio0 macc9_image.bin INPUT.bin LAYERS.bin [INPUT.bin LAYERS.bin]...");
    const char *device = arguments[1];
    char path[128];
    snprintf(path, sizeof path, "/dev/%s", device);
    int uio = open(path, O_RDWR);
    if (uio < 0)
        return fail(path, strerror(errno));
    if (map_property(device, MEMORY_MAP, "size") < MACC9_MEMORY_BYTES) {
        fprintf(stderr, "error: %s: expected a second map of at least %u bytes\n", path, MACC9_MEMORY_BYTES);
        return FAILED;
    }
    void *registers = map_device(uio, REGISTER_MAP, 256);
    void *memory = map_device(uio, MEMORY_MAP, MACC9_MEMORY_BYTES);
    if (registers == MAP_FAILED || memory == MAP_FAILED)
        return fail(path, strerror(errno));

    /* Neither fread nor memcpy may touch this memory: their accesses need not be aligned. */
    if (read_exactly(arguments[2], own, MACC9_FILE_BYTES))
        return FAILED;
    for (size_t at = 0; at < MACC9_FILE_BYTES / 4; at++)
        ((volatile uint32_t *)memory)[at] = own[at];

    macc9_core core = {.registers = registers};
    uint32_t bus_address = (uint32_t)map_property(device, MEMORY_MAP, "addr");
    macc9_result result = macc9_open(&core, memory, MACC9_MEMORY_BYTES, bus_address);
    if (result != MACC9_OK)
        return fail(path, macc9_describe(result));

    for (int at = 3; at < count; at += 2) {
        if (read_exactly(arguments[at], own, bytes_of(MACC9_INPUT_0)))
            return FAILED;
        macc9_put(&core, MACC9_INPUT_0, own);
        if ((result = run(&core, uio)) != MACC9_OK)
            return result == MACC9_ERROR_TIMEOUT ? FAILED : fail(arguments[at], macc9_describe(result));
        if (write_layers(&core, arguments[at + 1], own))
            return FAILED;
        printf("%s took %lu cycles\n", arguments[at], (unsigned long)macc9_register(&core, MACC9_REG_CYCLES));
    }
    return 0;
}
