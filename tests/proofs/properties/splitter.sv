// What a splitter needs and what it promises, at its ports. RESET stands for its resets.
// Its own proof takes these as written. The accelerator's proof exchanges assume and assert.

wire [28:0] burst_address = o_payload[28:0];
wire [4:0] burst_beats = o_payload[33:29];

reg was_reset, waited;
reg [84:0] window_before;
reg [33:0] burst_before;
always @(posedge clk) begin
  was_reset <= RESET;
  waited <= o_valid && !o_ready;
  window_before <= {window_base, window_start, window_end};
  burst_before <= o_payload;
end

// By the window of the clock before, so that the two proofs do not rest on each other in one clock.
wire [29:0] lowest = window_before[84:56] + window_before[55:28];
wire [29:0] limit = window_before[84:56] + window_before[27:0];
wire fits = limit <= 1 << 29;

always @* if (!$initstate && !rst) begin
  if (!was_reset) window_stands: assume ({window_base, window_start, window_end} == window_before);

  if (was_reset) starts_empty: assert (!o_valid);
  else if (waited) burst_holds: assert (o_valid && o_payload == burst_before);
  if (o_valid && fits) begin
    burst_stays_in_128_bytes: assert (burst_beats != 0 && burst_address[3:0] + burst_beats <= 16);
    burst_starts_inside: assert (burst_address >= lowest);
    burst_ends_inside: assert (30'(burst_address) + burst_beats <= limit);
  end
end
