/* A stand-in for Linux's uio_pdrv_genirq, linked in with --wrap. The simulated core is behind `board`. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "macc9.h"

enum { DEVICE = 1000 };

static struct {
    uint32_t (*read)(void *, uint32_t);
    void (*write)(void *, uint32_t, uint32_t);
    int (*await_irq)(void);
    void *memory;
    size_t bytes;
} board;
static uint32_t register_page[1024], events, seen;
static int masked;

void plug_in(uint32_t (*read)(void *, uint32_t), void (*write)(void *, uint32_t, uint32_t),
             int (*await_irq)(void), void *memory, size_t bytes)
{
    board.read = read, board.write = write, board.await_irq = await_irq;
    board.memory = memory, board.bytes = bytes;
}

static int refuse(int why)
{
    errno = why;
    return -1;
}

FILE *__real_fopen(const char *, const char *);
FILE *__wrap_fopen(const char *path, const char *mode)
{
    return __real_fopen(path + (strncmp(path, "/sys/", 5) == 0), mode);
}

int __wrap_open(const char *path, int flags)
{
    return strcmp(path, "/dev/uio0") == 0 ? DEVICE : refuse(ENOENT);
}

void *__wrap_mmap(void *at, size_t bytes, int protection, int flags, int file, off_t offset)
{
    int is_shared = file == DEVICE && flags == MAP_SHARED;
    if (is_shared && offset == 0 && bytes <= sizeof register_page)
        return register_page;
    if (is_shared && offset == sysconf(_SC_PAGESIZE) && bytes <= board.bytes)
        return board.memory;
    refuse(EINVAL);
    return MAP_FAILED;
}

ssize_t __wrap_write(int file, const uint32_t *value, size_t bytes)
{
    if (file != DEVICE || bytes != 4)
        return refuse(EINVAL);
    masked = !*value;
    return 4;
}

/* The kernel's handler only masks the interrupt and counts it. */
int __wrap_poll(struct pollfd *files, nfds_t count, int milliseconds)
{
    if (events == seen && !masked && board.await_irq())
        masked = 1, events++;
    files->revents = events == seen ? 0 : POLLIN;
    return events != seen;
}

ssize_t __wrap_read(int file, uint32_t *count, size_t bytes)
{
    if (file != DEVICE || bytes != 4 || events == seen)
        return refuse(EINVAL);
    *count = seen = events;
    return 4;
}

/* A load from a page cannot reach the simulator, so accesses to that page go through the driver's hooks. */
macc9_result __real_macc9_open(macc9_core *, void *, size_t, uint32_t);
macc9_result __wrap_macc9_open(macc9_core *core, void *image, size_t bytes, uint32_t bus_address)
{
    if (core->registers == register_page)
        core->read = board.read, core->write = board.write;
    return __real_macc9_open(core, image, bytes, bus_address);
}
