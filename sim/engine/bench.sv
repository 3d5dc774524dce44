// The engine's test bench. It only moves data: from files to three streams, and from one stream to a file.
// COMMAND_BITS and BEAT_BITS are defined ahead of this text.

// Pauses a stream at random: single clocks, and now and then 256 in a row. `share` is in 256ths.
module pauses #(parameter [31:0] SALT = 1) (input clk, output reg paused);
  reg [31:0] state, share;
  reg [7:0] clocks = 0;
  reg resting = 0;
  initial begin
    paused = 0;
    if (!$value$plusargs("stall=%d", share)) share = 0;
    if (!$value$plusargs("seed=%d", state)) state = 1;
    state = (state * 32'd2654435761 + SALT * 32'd40503) | 32'h8000_0000;
  end
  always @(posedge clk) if (share != 0) begin
    state = state ^ (state << 13);
    state = state ^ (state >> 17);
    state = state ^ (state << 5);
    clocks <= clocks + 1;
    if (clocks == 0) resting <= state[24:16] < share;
    paused <= resting || state[7:0] < share;
  end
endmodule

// Sends the beats of NAME.bin that the transfers in NAME.list name. Both files are big-endian.
module source #(parameter WIDTH = 64, parameter NAME = "", parameter SALT = 1) (
  input clk, rst, ready,
  output reg valid, finished,
  output reg [WIDTH-1:0] payload
);
  localparam BYTES = (WIDTH + 7) / 8;
  integer data, list, status;
  reg [31:0] start, beats, pitch, runs_left = 0, beats_left = 0, position = 0;
  reg [127:0] transfer;
  reg [8*BYTES-1:0] beat;
  wire paused;
  pauses #(SALT) pauses(clk, paused);

  initial begin
    data = $fopen({NAME, ".bin"}, "rb");
    list = $fopen({NAME, ".list"}, "rb");
    valid = 0;
    finished = 0;
  end

  always @(posedge clk) if (!rst && !finished && (ready || !valid)) begin
    if (beats_left == 0 && runs_left == 0) begin
      status = $fread(transfer, list);
      if (status == 16) {start, beats, runs_left, pitch} = transfer;
    end
    if (beats_left == 0 && runs_left != 0) begin
      if (start != position) status = $fseek(data, start * BYTES, 0);
      position = start + beats;
      beats_left = beats;
      runs_left = runs_left - 1;
      start = start + pitch;
    end
    if (beats_left == 0 || paused) begin
      finished <= beats_left == 0;
      valid <= 0;
      payload <= ~beat;
    end else begin
      status = $fread(beat, data);
      beats_left = beats_left - 1;
      valid <= 1;
      payload <= beat;
    end
  end
endmodule

module bench;
  // Set by cocotb.
  reg start = 0;
  reg [63:0] expected_beats = 0, patience = 0;
  reg [7:0] edges_per_step = 1;
  // Read by cocotb.
  reg done = 0, unstable = 0, unknown = 0, drained = 0;
  reg [63:0] clocks = 0, cycles = 0, received_beats = 0;

  // A step of time costs a round of cocotb's callbacks, as much as a clock of a small engine does.
  // So a step can hold many edges, each in its own delta cycle. A trace needs one edge a step.
  reg clk = 0, rst = 1;
  reg [7:0] edges = 0, edges_due = 0;
  initial while (!done) #5 edges_due = edges_due + edges_per_step;
  always @(edges or edges_due) if (edges != edges_due) begin
    edges <= edges + 1;
    clk <= !clk;
  end

  wire [`COMMAND_BITS-1:0] jobs_payload;
  wire [`BEAT_BITS-1:0] i_payload, weights_payload, o_payload;
  wire jobs_valid, jobs_ready, i_valid, i_ready, weights_valid, weights_ready, o_valid, o_paused;
  wire o_ready = !o_paused;
  wire [2:0] sent;

  source #(`COMMAND_BITS, "jobs", 1) jobs(clk, rst, jobs_ready, jobs_valid, sent[0], jobs_payload);
  source #(`BEAT_BITS, "input", 2) i(clk, rst, i_ready, i_valid, sent[1], i_payload);
  source #(`BEAT_BITS, "weights", 3) weights(clk, rst, weights_ready, weights_valid, sent[2], weights_payload);
  pauses #(4) o(clk, o_paused);
  engine engine(.*);

  integer sink;
  reg [63:0] idle = 0;
  reg held = 0;
  reg [`BEAT_BITS-1:0] held_payload;
  initial sink = $fopen("output.bin", "wb");

  always @(posedge clk) if (rst) rst <= !start; else if (!done) begin
    clocks = clocks + 1;
    idle = idle + 1;
    if (i_valid && i_ready || weights_valid && weights_ready) idle = 0;
    if (held && (!o_valid || o_payload != held_payload)) unstable <= 1;
    held = o_valid && !o_ready;
    if (held) held_payload = o_payload;
    if (o_valid && o_ready) begin
      if (^o_payload === 1'bx) unknown <= 1;
      $fwrite(sink, "%u", o_payload);
      received_beats = received_beats + 1;
      cycles <= clocks;
      idle = 0;
    end

    // After the last beat it listens a little longer, in case more arrive.
    if (received_beats > expected_beats || idle > (received_beats == expected_beats ? 64 : patience)) begin
      $fclose(sink);
      drained <= &sent;
      done <= 1;
    end
  end
endmodule
