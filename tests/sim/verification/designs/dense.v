// A fully connected layer with start and done, that reads and writes memories: dense.toml.
// The number in bug.hex turns on one bug.
module dense #(parameter INPUTS = 12, parameter OUTPUTS = 4) (
    input  wire              clock,
    input  wire              reset,
    input  wire              start,
    output reg               done,
    output reg         [3:0] in_addr = 0,
    input  wire signed [7:0] in_data,
    output reg         [2:0] out_addr,
    output reg               out_we,
    output reg         [7:0] out_data
);
  localparam IDLE = 0, READ = 1, LAST = 2, WRITE = 3, FINISH = 4, REST = 5;

  reg [7:0] chosen[0:0], bug;
  reg signed [7:0] weights[0:INPUTS*OUTPUTS-1];
  reg signed [15:0] bias[0:OUTPUTS-1];
  initial begin
    $readmemh("bug.hex", chosen);
    bug = chosen[0];
    $readmemh("dense_weights.hex", weights);
    $readmemh("dense_bias.hex", bias);
  end

  reg [2:0] state = IDLE, neuron = 0;
  reg [1:0] rest;
  reg adds;
  reg signed [7:0] weight;
  reg signed [19:0] sum = 0;

  wire signed [8:0] value = {in_data[7] && bug != 1, in_data};
  wire signed [16:0] product = value * weight;
  wire signed [19:0] total = sum + (bug == 2 ? 0 : bias[neuron[1:0]]);
  wire signed [19:0] kept = bug == 11 ? {{2{total[17]}}, total[17:0]} : total;
  // Round to the nearest, with ties away from zero.
  wire signed [19:0] rounded = (kept + (bug == 3 ? 0 : kept < 0 && bug != 12 ? 511 : 512)) >>> (bug == 4 ? 9 : 10);
  wire [7:0] result = rounded > 127 && bug != 13 ? 127 : rounded < -128 && bug != 14 ? 8'h80 : rounded[7:0];

  always @(posedge clock) begin
    adds <= state == READ && (bug != 5 || in_addr != INPUTS - 1);
    weight <= weights[bug == 6 ? in_addr * OUTPUTS + neuron[1:0] : neuron[1:0] * INPUTS + in_addr];
    if (adds) sum <= sum + (bug == 15 ? $signed(product[14:0]) : product);
    out_we <= 0;
    if (bug != 16) done <= 0;
    case (state)
      IDLE: if (start) state <= READ;
      READ: begin
        in_addr <= in_addr == INPUTS - 1 ? 0 : in_addr + 1;
        if (in_addr == INPUTS - 1) state <= LAST;
      end
      LAST: state <= WRITE;
      WRITE: begin
        out_we <= (bug != 7 || neuron != 2) && (bug != 17 || result != 0);
        out_addr <= neuron + (bug == 8);
        out_data <= result;
        if (bug != 18 || neuron != OUTPUTS - 1) sum <= 0;
        neuron <= neuron == OUTPUTS - 1 && bug != 19 ? 0 : neuron + 1;
        state <= neuron[1:0] == OUTPUTS - 1 ? FINISH : READ;
      end
      FINISH: begin
        done <= bug != 9 && bug != 10;
        rest <= 3;
        state <= bug == 20 ? REST : IDLE;
      end
      default: begin
        rest <= rest - 1;
        if (rest == 0) state <= IDLE;
      end
    endcase
    if (bug == 10 && state == LAST && neuron == OUTPUTS - 1) done <= 1;
    if (reset) begin
      {done, out_we, adds} <= 0;
      state <= bug == 21 ? state : IDLE;
      sum <= bug == 22 ? sum : 0;
      neuron <= bug == 23 ? neuron : 0;
      in_addr <= bug == 24 ? in_addr : 0;
    end
  end
endmodule
