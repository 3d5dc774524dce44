// Clocks the SoC, and writes what its UART sends into a file until the firmware says that it has finished.
#include <cstdio>
#include <fstream>
#include <string>

#include "Vtop.h"

static const unsigned long LONGEST_SILENCE = 100000000;

int main(int, char **arguments)
{
    Vtop soc;
    std::ofstream log(arguments[1], std::ios::binary);
    std::string line;
    soc.serial_source_ready = 1;
    for (unsigned long cycle = 0, heard = 0; cycle - heard < LONGEST_SILENCE; cycle++) {
        soc.sys_clk = soc.core_clk = 0;
        soc.eval();
        soc.sys_clk = 1;
        soc.core_clk = soc.core_is_needed;
        soc.eval();
        if (cycle % 1000000 == 0)
            std::fprintf(stderr, "\rSimulated %lu million cycles", cycle / 1000000);
        if (!soc.serial_source_valid)
            continue;
        heard = cycle;
        log.put(soc.serial_source_data);
        line += soc.serial_source_data;
        if (line.back() != '\n')
            continue;
        if (line.rfind("macc9:", 0) == 0)
            std::fprintf(stderr, "\n%s", line.c_str());
        if (line.rfind("macc9: finished", 0) == 0)
            return line == "macc9: finished with no error\r\n" ? 0 : 1;
        line.clear();
    }
    std::fprintf(stderr, "\nThe UART has been silent for %lu cycles\n", LONGEST_SILENCE);
    return 1;
}
