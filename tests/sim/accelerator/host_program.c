/* What a user's processor would do with the exported files. Each function gives 0 or the line that failed. */
#include "macc9_network.h"

#define EXPECT(call, result) if ((call) != (result)) return __LINE__

typedef uint32_t (*reader)(void *, uint32_t);
typedef void (*writer)(void *, uint32_t, uint32_t);

static macc9_core core;

int open_core(reader read, writer write, uint8_t *memory, uint32_t bus_address)
{
    core.read = read;
    core.write = write;
    EXPECT(macc9_run(&core, 0), MACC9_ERROR_IMAGE);
    EXPECT(macc9_open(&core, memory, MACC9_FILE_BYTES, bus_address), MACC9_ERROR_MEMORY);
    EXPECT(macc9_open(&core, memory, MACC9_MEMORY_BYTES, bus_address + 4), MACC9_ERROR_MEMORY);
    memory[8]++; /* A newer version. */
    EXPECT(macc9_open(&core, memory, MACC9_MEMORY_BYTES, bus_address), MACC9_ERROR_IMAGE);
    memory[8]--;
    memory[12]++;
    EXPECT(macc9_open(&core, memory, MACC9_MEMORY_BYTES, bus_address), MACC9_ERROR_WRONG_BUILD);
    memory[12]--;
    EXPECT(macc9_open(&core, memory, MACC9_MEMORY_BYTES, bus_address), MACC9_OK);
    EXPECT(macc9_register(&core, MACC9_REG_BUILD), MACC9_NETWORK_BUILD);
    EXPECT(macc9_run(&core, MACC9_RUNS), MACC9_ERROR_NO_SUCH_RUN);
    return 0;
}

/* With no `input`, the one in the image. */
int run_frame(const macc9_value *input, macc9_value *output)
{
    if (input)
        macc9_put(&core, MACC9_INPUT_0, input);
    EXPECT(macc9_run(&core, 0), MACC9_OK);
    macc9_get(&core, MACC9_OUTPUT_0, output);
    return 0;
}

int start_and_abort(void)
{
    EXPECT(macc9_start(&core, 0, 1), MACC9_OK);
    EXPECT(macc9_start(&core, 0, 1), MACC9_ERROR_BUSY);
    EXPECT(macc9_finish(&core), MACC9_ERROR_BUSY);
    macc9_abort(&core);
    return 0;
}

int handle_interrupt(void)
{
    EXPECT(macc9_finish(&core), MACC9_ERROR_ABORTED);
    return 0;
}
