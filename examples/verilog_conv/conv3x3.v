// A streaming int8 3x3 convolution on AXI4-Stream, with one pixel of padding and a leaky ReLU of slope 1/8.
// A beat is one pixel with all its channels, in raster order.
module conv3x3 #(
    parameter WIDTH = 16,
    parameter HEIGHT = 12,
    parameter CHANNELS = 3,
    parameter FILTERS = 4,
    parameter SHIFT = 10,
    // Three bugs to try.
    parameter STALE_BORDER = 0,  // Taps outside the image keep whatever the window holds.
    parameter ALWAYS_READY = 0,  // The input is taken even while the output waits.
    parameter SUM_BITS = 20      // The sums need 19 bits.
) (
    input  wire                  aclk,
    input  wire                  aresetn,
    input  wire [8*CHANNELS-1:0] s_axis_tdata,
    input  wire                  s_axis_tvalid,
    output wire                  s_axis_tready,
    output reg  [8*FILTERS-1:0]  m_axis_tdata,
    output reg                   m_axis_tvalid,
    input  wire                  m_axis_tready,
    output reg                   m_axis_tlast
);
    reg signed [7:0]  weights [0:FILTERS*CHANNELS*9-1];
    reg signed [15:0] bias    [0:FILTERS-1];
    initial begin
        $readmemh("weights.hex", weights);
        $readmemh("bias.hex", bias);
    end

    // An output needs the pixel below and to the right of it, so WIDTH + 1 steps without input end a frame.
    reg  [31:0] step;
    wire        advance  = !m_axis_tvalid || m_axis_tready;
    wire        flushing = step >= WIDTH * HEIGHT;
    wire        moves    = advance && (flushing || s_axis_tvalid);
    assign s_axis_tready = (advance || ALWAYS_READY) && !flushing;

    // Stage 1: line buffers and the window. (y, x) is the pixel at the window's centre.
    reg [8*CHANNELS-1:0] two_above [0:WIDTH-1];
    reg [8*CHANNELS-1:0] one_above [0:WIDTH-1];
    reg [8*CHANNELS-1:0] window    [0:8];
    reg [15:0]           column, y, x;
    reg                  window_valid;
    integer              row;
    always @(posedge aclk) begin
        if (moves) begin
            for (row = 0; row < 3; row = row + 1) begin
                window[3*row]   <= window[3*row+1];
                window[3*row+1] <= window[3*row+2];
            end
            window[2] <= two_above[column];
            window[5] <= one_above[column];
            window[8] <= s_axis_tdata;
            two_above[column] <= one_above[column];
            one_above[column] <= s_axis_tdata;
            column <= column == WIDTH - 1 ? 0 : column + 1;
            step   <= step == WIDTH * HEIGHT + WIDTH ? 0 : step + 1;
        end
        if (advance) window_valid <= moves && step > WIDTH;
        if (advance && window_valid) begin
            x <= x == WIDTH - 1 ? 0 : x + 1;
            if (x == WIDTH - 1) y <= y == HEIGHT - 1 ? 0 : y + 1;
        end
        if (!aresetn) {step, column, y, x, window_valid} <= 0;
    end

    wire [8:0] outside = (y == 0 ? 9'b000_000_111 : 9'b0) | (y == HEIGHT - 1 ? 9'b111_000_000 : 9'b0)
                       | (x == 0 ? 9'b001_001_001 : 9'b0) | (x == WIDTH - 1  ? 9'b100_100_100 : 9'b0);

    function automatic signed [SUM_BITS-1:0] accumulate(input integer filter);
        integer channel, tap;
        reg signed [7:0] pixel;
        begin
            accumulate = bias[filter];
            for (channel = 0; channel < CHANNELS; channel = channel + 1)
                for (tap = 0; tap < 9; tap = tap + 1) begin
                    pixel = outside[tap] && !STALE_BORDER ? 0 : window[tap][8*channel +: 8];
                    accumulate = accumulate + pixel * weights[9 * (filter * CHANNELS + channel) + tap];
                end
        end
    endfunction

    function automatic [7:0] requantize(input signed [31:0] sum);
        reg signed [31:0] value;
        begin
            value = ((sum < 0 ? sum >>> 3 : sum) + (1 << SHIFT - 1)) >>> SHIFT;
            requantize = value > 127 ? 8'h7f : value < -128 ? 8'h80 : value[7:0];
        end
    endfunction

    // Stage 2: the sums. Stage 3: the codes.
    reg signed [SUM_BITS-1:0] sums [0:FILTERS-1];
    reg                       sums_valid, sums_last;
    integer                   f;
    always @(posedge aclk) begin
        if (advance) begin
            {sums_valid, sums_last}       <= {window_valid, y == HEIGHT - 1 && x == WIDTH - 1};
            {m_axis_tvalid, m_axis_tlast} <= {sums_valid, sums_last};
            for (f = 0; f < FILTERS; f = f + 1) begin
                if (window_valid) sums[f] <= accumulate(f);
                if (sums_valid) m_axis_tdata[8*f +: 8] <= requantize(sums[f]);
            end
        end
        if (!aresetn) {sums_valid, m_axis_tvalid} <= 0;
    end
endmodule
