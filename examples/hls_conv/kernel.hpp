// Float32 layers in the style of Vitis HLS. g++ ignores the pragmas, and computes the same bits.
#pragma once

#include <algorithm>
#include <cfloat>

// The processing element: nine products side by side, then their sum in row order.
inline float mac9(const float window[9], const float kernel[9]) {
#pragma HLS INLINE
    float products[9];
#pragma HLS ARRAY_PARTITION variable=products complete
    for (int tap = 0; tap < 9; tap++) {
#pragma HLS UNROLL
        products[tap] = window[tap] * kernel[tap];
    }
    float sum = 0;
    for (int tap = 0; tap < 9; tap++) {
#pragma HLS UNROLL
        sum += products[tap];
    }
    return sum;
}

// A convolution of SIZE 3 or 1 on CHW tensors. A 1x1 kernel uses the first tap only.
template <int CHANNELS, int HEIGHT, int WIDTH, int FILTERS, int OUT_HEIGHT, int OUT_WIDTH, int SIZE, int STRIDE,
          int PAD>
void convolve(const float *in, const float *weights, const float *bias, double slope, float *out) {
    static_assert(SIZE == 1 || SIZE == 3, "the kernel must fit the nine taps");
    float window[9] = {}, kernel[9] = {};
#pragma HLS ARRAY_PARTITION variable=window complete
#pragma HLS ARRAY_PARTITION variable=kernel complete

    for (int filter = 0; filter < FILTERS; filter++) {
        float *plane = out + filter * OUT_HEIGHT * OUT_WIDTH;
        std::fill_n(plane, OUT_HEIGHT * OUT_WIDTH, 0.0f);
        for (int channel = 0; channel < CHANNELS; channel++) {
            std::copy_n(weights + (filter * CHANNELS + channel) * SIZE * SIZE, SIZE * SIZE, kernel);
            for (int pixel = 0; pixel < OUT_HEIGHT * OUT_WIDTH; pixel++) {
#pragma HLS PIPELINE II=1
                for (int tap = 0; tap < SIZE * SIZE; tap++) {
#pragma HLS UNROLL
                    const int y = pixel / OUT_WIDTH * STRIDE + tap / SIZE - PAD;
                    const int x = pixel % OUT_WIDTH * STRIDE + tap % SIZE - PAD;
                    if (0 <= y && y < HEIGHT && 0 <= x && x < WIDTH) window[tap] = in[(channel * HEIGHT + y) * WIDTH + x];
#ifndef STALE_BORDER  // The bug is to leave this line out.
                    else window[tap] = 0;
#endif
                }
                plane[pixel] += mac9(window, kernel);
            }
        }
        for (int pixel = 0; pixel < OUT_HEIGHT * OUT_WIDTH; pixel++) {
#pragma HLS PIPELINE II=1
            const float biased = plane[pixel] + bias[filter];
            // Darknet multiplies by the double 0.1. With 0.1f, some results differ in their last bit.
            plane[pixel] = biased > 0 ? biased : float(slope * biased);
        }
    }
}

template <int CHANNELS, int HEIGHT, int WIDTH, int OUT_HEIGHT, int OUT_WIDTH, int SIZE, int STRIDE, int PAD>
void max_pool(const float *in, float *out) {
    for (int channel = 0; channel < CHANNELS; channel++) {
        for (int pixel = 0; pixel < OUT_HEIGHT * OUT_WIDTH; pixel++) {
#pragma HLS PIPELINE II=1
            float largest = -FLT_MAX;
            for (int tap = 0; tap < SIZE * SIZE; tap++) {
#pragma HLS UNROLL
                const int y = pixel / OUT_WIDTH * STRIDE + tap / SIZE - PAD;
                const int x = pixel % OUT_WIDTH * STRIDE + tap % SIZE - PAD;
                if (0 <= y && y < HEIGHT && 0 <= x && x < WIDTH)
                    largest = std::max(largest, in[(channel * HEIGHT + y) * WIDTH + x]);
            }
            *out++ = largest;
        }
    }
}
