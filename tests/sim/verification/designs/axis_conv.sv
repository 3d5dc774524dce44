// A 3x3 convolution with padding on AXI4-Stream: axis_conv.toml. The number in bug.hex turns on one bug.
module axis_conv #(
    parameter int WIDTH = 6,
    parameter int HEIGHT = 5
) (
    input  logic        aclk,
    input  logic        aresetn,
    input  logic [15:0] s_axis_tdata,
    input  logic        s_axis_tvalid,
    output logic        s_axis_tready,
    input  logic        s_axis_tlast,
    output logic [15:0] m_axis_tdata,
    output logic        m_axis_tvalid,
    input  logic        m_axis_tready,
    output logic        m_axis_tlast
);
  localparam int PIXELS = WIDTH * HEIGHT, STEPS = PIXELS + WIDTH + 1;

  logic [7:0] chosen[0:0], bug;
  logic signed [7:0] weights[0:35];
  logic signed [15:0] bias[0:1];
  initial begin
    $readmemh("bug.hex", chosen);
    bug = chosen[0];
    $readmemh("axis_conv_weights.hex", weights);
    $readmemh("axis_conv_bias.hex", bias);
  end

  logic [7:0] step = 0, x = 0, y = 0;
  logic [15:0] line[0:2*WIDTH+2];
  logic window_valid, sum_valid, sum_last, valid, last;
  logic signed [19:0] sums[0:1];

  wire advance = !valid || m_axis_tready || bug == 12;
  wire flushing = step >= PIXELS;
  wire moves = advance && (flushing || s_axis_tvalid || bug == 14 && step != 0);
  assign s_axis_tready = (advance || bug == 11) && (!flushing || bug == 21);
  assign m_axis_tvalid = valid && (m_axis_tready || bug != 20);
  assign m_axis_tlast  = last && bug != 6;

  function automatic signed [19:0] accumulate(input int filter);
    logic signed [8:0] pixel;
    logic outside;
    accumulate = bug == 4 ? 0 : bias[filter];
    for (int channel = 0; channel < 2; channel++)
      for (int tap = 0; tap < 9; tap++) begin
        outside = tap < 3 && y == 0 || tap > 5 && y == HEIGHT - 1 || tap % 3 == 2 && x == WIDTH - 1
               || tap % 3 == 0 && x == 0 && (bug != 1 || y < 2);
        pixel = line[(2-tap/3)*WIDTH+2-tap%3] >> 8 * (bug == 7 ? 1 - channel : channel);
        pixel[8] = pixel[7] && bug != 3;
        if (!outside) accumulate += pixel * weights[18*filter+9*channel+(bug == 2 ? 8 - tap : tap)];
      end
    if (bug == 18) accumulate[19:18] = {2{accumulate[17]}};
  endfunction

  // Round to the nearest, with ties to even, and saturate.
  function automatic [7:0] finish(input logic signed [19:0] sum);
    logic signed [19:0] value;
    value = sum >>> 10;
    if (sum[9] && (sum[8:0] != 0 || sum[10] || bug == 19) && bug != 5) value += 1;
    finish = value > (bug == 22 ? 128 : 127) ? 127 : value < -128 && bug != 23 ? 8'h80 : value[7:0];
  endfunction

  always_ff @(posedge aclk) begin
    if (moves) begin
      line[0] <= s_axis_tdata;
      for (int i = 1; i <= 2 * WIDTH + 2; i++) line[i] <= line[i-1];
      step <= step == STEPS - 1 - (bug == 8) + (bug == 10) ? 0 : step + 1;
    end
    if (advance) begin
      window_valid <= moves && step > WIDTH;
      sum_valid <= window_valid;
      valid <= sum_valid;
      sum_last <= y == HEIGHT - 1 && x == WIDTH - 1 - (bug == 9);
      if (window_valid) begin
        for (int filter = 0; filter < 2; filter++) sums[filter] <= accumulate(filter);
        x <= x == WIDTH - 1 ? 0 : x + 1;
        if (x == WIDTH - 1) y <= y == HEIGHT - 1 && bug != 15 ? 0 : y + 1;
      end
    end
    if (advance || bug == 13) m_axis_tdata <= {finish(sums[1]), finish(sums[0])};
    if (advance || bug == 24) last <= sum_last;
    if (!aresetn) begin
      {window_valid, sum_valid, valid, y} <= 0;
      x <= bug == 16 ? x : 0;
      step <= bug == 17 ? step : 0;
    end
  end
endmodule
