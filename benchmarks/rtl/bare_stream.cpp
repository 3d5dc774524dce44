// A design on AXI4-Stream in a bare Verilator loop: no cocotb, no bench in HDL, and its input already in memory.
// Arguments: the bytes of an input beat and of an output beat, and the output beats to expect. Prints the clocks.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <vector>

#include "Vtop.h"

int main(int, char** argv) {
    Vtop top;
    const size_t in_beat = std::atol(argv[1]), out_beat = std::atol(argv[2]);
    std::vector<char> input(std::filesystem::file_size("i.stream")), output(std::atol(argv[3]) * out_beat);
    std::ifstream("i.stream", std::ios::binary).read(input.data(), input.size());

    top.aresetn = top.s_axis_tvalid = 0;
    top.m_axis_tready = 1;
    for (int level : {0, 1}) {
        top.aclk = level;
        top.eval();
    }
    top.aresetn = 1;
    size_t clocks = 0;
    for (size_t sent = 0, filled = 0; filled < output.size(); ++clocks) {
        top.s_axis_tvalid = sent < input.size();
        top.s_axis_tdata = 0;
        if (top.s_axis_tvalid) std::memcpy(&top.s_axis_tdata, &input[sent], in_beat);
        top.aclk = 0;
        top.eval();
        if (top.s_axis_tvalid && top.s_axis_tready) sent += in_beat;
        if (top.m_axis_tvalid) {
            std::memcpy(&output[filled], &top.m_axis_tdata, out_beat);
            filled += out_beat;
        }
        top.aclk = 1;
        top.eval();
    }
    std::ofstream("o.stream", std::ios::binary).write(output.data(), output.size());
    std::printf("%zu\n", clocks);
}
