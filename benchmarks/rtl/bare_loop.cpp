// The engine in a bare Verilator loop: no cocotb, no bench in HDL, and every stream already in memory.
// Arguments: the bytes of a command, and the output beats to expect. Prints the clocks.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <vector>

#include "Vtop.h"

struct Source {
    std::vector<char> bytes;
    size_t width, position = 0;

    Source(const char* path, size_t width) : bytes(std::filesystem::file_size(path)), width(width) {
        std::ifstream(path, std::ios::binary).read(bytes.data(), bytes.size());
    }
    void offer(CData& valid, void* payload) const {
        valid = position < bytes.size();
        if (valid) std::memcpy(payload, &bytes[position], width);
    }
    void advance(bool taken) { position += taken ? width : 0; }
};

int main(int, char** argv) {
    Vtop top;
    const size_t beat = sizeof top.o_payload;
    Source jobs("jobs.stream", std::atol(argv[1])), i("i.stream", beat), weights("weights.stream", beat);
    std::vector<char> output(std::atol(argv[2]) * beat);

    top.rst = top.o_ready = 1;
    for (int level : {0, 1}) {
        top.clk = level;
        top.eval();
    }
    top.rst = 0;
    size_t clocks = 0;
    for (size_t filled = 0; filled < output.size(); ++clocks) {
        jobs.offer(top.jobs_valid, &top.jobs_payload);
        i.offer(top.i_valid, &top.i_payload);
        weights.offer(top.weights_valid, &top.weights_payload);
        top.clk = 0;
        top.eval();
        jobs.advance(top.jobs_valid && top.jobs_ready);
        i.advance(top.i_valid && top.i_ready);
        weights.advance(top.weights_valid && top.weights_ready);
        if (top.o_valid) {
            std::memcpy(&output[filled], &top.o_payload, beat);
            filled += beat;
        }
        top.clk = 1;
        top.eval();
    }
    std::ofstream("o.stream", std::ios::binary).write(output.data(), output.size());
    std::printf("%zu\n", clocks);
}
