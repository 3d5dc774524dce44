// Runs a chain of convolutions and max pools from `macc9 export --form c`, and writes check.txt.
#include <cstdio>
#include <vector>

#include "kernel.hpp"
#include "network.h"

#define RUN_convolutional(L)                                                                             \
    static_assert(L##_groups == 1 && L##_dilation_x == 1, "groups and dilation are not implemented");    \
    out.resize(L##_out_size);                                                                            \
    convolve<L##_in_channels, L##_in_height, L##_in_width, L##_out_channels, L##_out_height,             \
             L##_out_width, L##_kernel_width, L##_stride_x, L##_pad_left>(                               \
        in.data(), L##_weights, L##_bias, L##_slope, out.data());                                        \
    std::fwrite(out.data(), sizeof(float), out.size(), dump);                                            \
    in.swap(out);

#define RUN_maxpool(L)                                                                                   \
    out.resize(L##_out_size);                                                                            \
    max_pool<L##_in_channels, L##_in_height, L##_in_width, L##_out_height, L##_out_width,                \
             L##_kernel_width, L##_stride_x, L##_pad_left>(in.data(), out.data());                       \
    in.swap(out);

// The head runs on the host, and is no part of check.txt.
#define RUN_region(L)
#define RUN_yolo(L)
#define RUN(kind, L) RUN_##kind(L)

int main(int argc, char **argv) {
    const char *path = argc > 1 ? argv[1] : "check.txt";
    std::FILE *dump = std::fopen(path, "wb");
    if (!dump) {
        std::perror(path);
        return 2;
    }
    std::vector<float> in(layer_00_input, layer_00_input + layer_00_in_size), out;
    MACC9_LAYERS(RUN)
    return std::fclose(dump) ? 2 : 0;
}
