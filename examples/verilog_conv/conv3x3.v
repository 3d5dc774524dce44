// A streaming int8 3x3 convolution with stride 1 and one pixel of padding, as docs/fixed-point.md states it.
//
// One pixel with all its channels enters on each valid clock, in raster order. An output needs the pixel
// below and to the right of it, so WIDTH + 1 more beats of any value must follow the image.
module conv3x3 #(
    parameter WIDTH = 64,
    parameter HEIGHT = 64,
    parameter CHANNELS = 3,
    parameter FILTERS = 1,
    parameter SHIFT = 24,
    parameter integer IN_ZERO_POINT = 0,
    parameter integer OUT_ZERO_POINT = 0,
    // The bug: taps outside the image keep whatever the window registers hold.
    parameter STALE_BORDER = 0
) (
    input  wire                  clk,
    input  wire                  rst,
    input  wire                  in_valid,
    input  wire [8*CHANNELS-1:0] in_pixel,
    output reg                   out_valid,
    output reg  [8*FILTERS-1:0]  out_pixel
);
    // One word holds the nine taps of one filter and channel: `macc9 export --weight-pack 9`.
    reg        [71:0] kernels     [0:FILTERS*CHANNELS-1];
    reg signed [31:0] bias        [0:FILTERS-1];
    reg signed [15:0] multipliers [0:FILTERS-1];
    reg signed [15:0] negative_multipliers [0:FILTERS-1];

    reg [8*CHANNELS-1:0] two_above [0:WIDTH-1];
    reg [8*CHANNELS-1:0] one_above [0:WIDTH-1];
    reg [8*CHANNELS-1:0] window    [0:8];

    reg [8*256-1:0] prefix;
    integer i;
    initial begin
        if (!$value$plusargs("vectors=%s", prefix)) $fatal(1, "expected +vectors=FOLDER/LAYER");
        $readmemh($sformatf("%0s_weights.hex", prefix), kernels);
        $readmemh($sformatf("%0s_bias.hex", prefix), bias);
        $readmemh($sformatf("%0s_multipliers.hex", prefix), multipliers);
        $readmemh($sformatf("%0s_negative_multipliers.hex", prefix), negative_multipliers);
        for (i = 0; i < WIDTH; i = i + 1) {two_above[i], one_above[i]} = 0;
        for (i = 0; i < 9; i = i + 1) window[i] = 0;
    end

    // Stage 1: line buffers and the window. (y, x) is the pixel at the window's centre.
    reg [15:0] column, filling, y, x;
    reg        window_valid;
    integer    row;
    always @(posedge clk) begin
        window_valid <= !rst && in_valid && filling == 0;
        if (rst) begin
            {column, y, x} <= 0;
            filling <= 16'(WIDTH + 1);
        end else begin
            if (in_valid) begin
                for (row = 0; row < 3; row = row + 1) begin
                    window[3*row]   <= window[3*row+1];
                    window[3*row+1] <= window[3*row+2];
                end
                window[2] <= two_above[column];
                window[5] <= one_above[column];
                window[8] <= in_pixel;
                two_above[column] <= one_above[column];
                one_above[column] <= in_pixel;
                column <= column == WIDTH - 1 ? 16'd0 : column + 16'd1;
                if (filling != 0) filling <= filling - 16'd1;
            end
            if (window_valid) begin
                x <= x == WIDTH - 1 ? 16'd0 : x + 16'd1;
                if (x == WIDTH - 1) y <= y + 16'd1;
            end
        end
    end

    wire [8:0] outside = (y == 0 ? 9'b000_000_111 : 9'b0) | (y == HEIGHT - 1 ? 9'b111_000_000 : 9'b0)
                       | (x == 0 ? 9'b001_001_001 : 9'b0) | (x == WIDTH - 1  ? 9'b100_100_100 : 9'b0);

    function automatic signed [31:0] accumulate(input integer filter);
        integer channel, tap;
        reg signed [7:0] pixel, weight;
        begin
            accumulate = bias[filter];
            for (channel = 0; channel < CHANNELS; channel = channel + 1)
                for (tap = 0; tap < 9; tap = tap + 1) begin
                    pixel = outside[tap] && !STALE_BORDER ? IN_ZERO_POINT[7:0] : window[tap][8*channel +: 8];
                    weight = kernels[filter*CHANNELS + channel][8*tap +: 8];
                    accumulate = accumulate + pixel * weight;
                end
        end
    endfunction

    // Activation and rescaling in one multiplication, then round half up, and saturate.
    function automatic [7:0] requantize(input signed [31:0] sum, input integer filter);
        reg signed [63:0] value;
        begin
            value = sum * (sum < 0 ? negative_multipliers[filter] : multipliers[filter]);
            value = ((value + (64'sd1 <<< SHIFT >>> 1)) >>> SHIFT) + OUT_ZERO_POINT;
            requantize = value > 127 ? 8'h7f : value < -128 ? 8'h80 : value[7:0];
        end
    endfunction

    // Stage 2: the sums. Stage 3: the codes.
    reg signed [31:0] sums [0:FILTERS-1];
    reg               sums_valid;
    integer           f;
    always @(posedge clk) begin
        sums_valid <= !rst && window_valid;
        out_valid  <= !rst && sums_valid;
        for (f = 0; f < FILTERS; f = f + 1) begin
            if (window_valid) sums[f] <= accumulate(f);
            if (sums_valid) out_pixel[8*f +: 8] <= requantize(sums[f], f);
        end
    end
endmodule
