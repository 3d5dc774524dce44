// In the writer: every burst has as many beats as its address says. The solver picks any burst to follow.

wire cleared = rst || control__clear;
always @* if ($initstate) assume (cleared);

reg aw_waited, following;
reg [3:0] open_bursts, ahead, beat;
reg [7:0] length;
wire pick = $anyseq;
wire announces = bus_awvalid && !aw_waited;
wire ends = bus_wvalid && bus_wready && bus_wlast;
always @(posedge clk) begin
  aw_waited <= bus_awvalid && !bus_awready;
  open_bursts <= open_bursts + announces - ends;
  if (bus_wvalid && bus_wready) beat <= bus_wlast ? 0 : beat + 1;
  if (!following) {following, ahead, length} <= {announces && pick, open_bursts - ends, bus_awlen};
  else if (ends) {following, ahead} <= {ahead != 0, ahead - 4'd1};
  if (cleared) {aw_waited, following, open_bursts, beat} <= 0;
end

// A burst's length waits in the queue `lengths`. Its beats then pass the two registers of `last`.
wire spare_is_last = last.overfull && last.spare[64];
wire [1:0] ends_in_registers = spare_is_last + (bus_wvalid && bus_wlast);
wire [3:0] spare_beat = !bus_wvalid ? beat : bus_wlast ? 0 : beat + 1;
wire [3:0] next_beat = !last.overfull ? spare_beat : spare_is_last ? 0 : spare_beat + 1;
wire [3:0] place = ahead - ends_in_registers;
wire [1:0] address = lengths.consume + place - lengths.r_rdy;
wire [3:0] queued = place == 0 && lengths.r_rdy ? lengths.r_data : lengths.words >> {address, 2'd0};

always @* if (!$initstate) begin
  if (bus_wvalid) data_has_an_address: assert (open_bursts != 0);
  if (bus_wvalid && following && ahead == 0) wlast_matches_awlen: assert (bus_wlast == (beat == length));

  lemma_open: assert (open_bursts + announces == lengths.level + ends_in_registers);
  lemma_queue: assert (lengths.inner_level <= 4 && lengths.produce == 2'(lengths.consume + lengths.inner_level));
  lemma_sent: assert (sent == next_beat && (!last.overfull || bus_wvalid));
  if (sent != 0 || bus_wvalid && !(last.overfull ? spare_is_last : bus_wlast))
    lemma_begun: assert (lengths.r_rdy);
  if (following) begin
    lemma_ahead: assert (ahead < open_bursts && length < 16);
    if (ahead >= ends_in_registers) lemma_queued: assert (queued == length);
    if (last.overfull && ahead == bus_wlast) lemma_spare: assert (spare_is_last == (spare_beat == length));
  end

  a_burst_ends: cover (following && ahead == 0 && ends && length == 2 && open_bursts == 2);
end
