// A 3x3 convolution, a ReLU and a 2x2 max pool, with valid alone: conv_pool.toml.
// The number in bug.hex turns on one bug.
module conv_pool (clk, rst_n, pix_vld, pix, res_vld, res_0, res_1);
  parameter SIZE = 8;

  input clk, rst_n, pix_vld;
  input [7:0] pix;
  output reg res_vld;
  output reg [7:0] res_0, res_1;

  reg [7:0] chosen[0:0], bug;
  reg signed [7:0] weights[0:17];
  reg signed [15:0] bias[0:1];
  initial begin
    $readmemh("bug.hex", chosen);
    bug = chosen[0];
    $readmemh("conv_pool_weights.hex", weights);
    $readmemh("conv_pool_bias.hex", bias);
  end

  reg [7:0] line[0:2*SIZE+2];
  reg [3:0] col = 0, row = 0, frames = 0;
  reg [2:0] pool_col = 0;
  reg pool_row = 0, resting = 0, win_vld, conv_vld;
  reg [7:0] conv[0:1], best[0:SIZE-1];
  integer i, f;
  initial for (i = 0; i < SIZE; i = i + 1) best[i] = 0;

  function [7:0] filter(input integer f);
    integer tap;
    reg signed [19:0] sum;
    reg signed [8:0] value;
    begin
      sum = bias[bug == 2 ? 0 : f];
      if (bug == 1) sum[19:16] = 0;
      for (tap = 0; tap < 9; tap = tap + 1) begin
        value = line[(2-tap/3)*(SIZE-(bug == 3))+2-tap%3];
        if (bug == 4) value[8] = value[7];
        if (bug != 5 || tap != 8) sum = sum + value * weights[9*f+(bug == 6 ? tap % 3 * 3 + tap / 3 : tap)];
      end
      if (bug == 11) sum[19:18] = {2{sum[17]}};
      sum = (sum + (bug == 7 ? 0 : bug == 12 ? 255 : 256)) >>> 9;
      filter = sum < 0 ? 0 : sum > (bug == 13 ? 256 : 255) && bug != 14 ? 255 : sum[7:0];
    end
  endfunction

  function [7:0] pooled(input integer f);
    reg [7:0] old;
    begin
      old = best[pool_col/2*2+f];
      pooled = !pool_row && !pool_col[0] && bug != 15 || (bug == 8 ? conv[f] < old : conv[f] > old) ? conv[f] : old;
      if (bug == 15 && !pool_row && !pool_col[0] && row > 4) pooled = conv[f];
    end
  endfunction

  wire takes = pix_vld && !resting;
  wire row_ends = col == SIZE - 1 && (takes || bug == 16);

  always @(posedge clk) begin
    if (takes || bug == 17) begin
      line[0] <= #1 pix;
      for (i = 1; i <= 2 * SIZE + 2; i = i + 1) line[i] <= #1 line[i-1];
    end
    for (f = 0; f < 2; f = f + 1) begin
      if (win_vld) conv[f] <= filter(f);
      if (conv_vld) best[pool_col/2*2+f] <= pooled(f);
    end
    if (conv_vld) {res_1, res_0} <= bug == 9 ? {pooled(0), pooled(1)} : {pooled(1), pooled(0)};
  end

  always @(posedge clk or negedge rst_n)
    if (!rst_n) begin
      {win_vld, conv_vld, res_vld, resting, frames} <= 0;
      if (bug != 18) col <= 0;
      if (bug != 19) row <= 0;
      if (bug != 20) pool_row <= 0;
      pool_col <= 0;
    end else begin
      if (takes) col <= col + 1;
      if (row_ends) begin
        col <= 0;
        row <= row == SIZE - 1 && bug != 21 && (bug != 22 || frames != 15) ? 0 : row + 1;
        frames <= frames + (row == SIZE - 1);
      end
      resting <= bug == 23 && row_ends && row == SIZE - 1;
      if (takes || bug != 24 || col == 0) win_vld <= takes && row >= 2 && col >= 2 + (bug == 10 && row == SIZE - 1);
      conv_vld <= win_vld;
      res_vld <= conv_vld && pool_row && pool_col[0];
      if (conv_vld) begin
        pool_col <= pool_col == SIZE - 3 ? 0 : pool_col + 1;
        if (pool_col == SIZE - 3) pool_row <= !pool_row;
      end
    end
endmodule
