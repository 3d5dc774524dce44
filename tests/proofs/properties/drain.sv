// In the drain, whose finishers cannot stall: its queue always has room for what they bring.

always @* if ($initstate) assume (rst);

reg waited;
reg [$bits(o_payload)-1:0] beat_before;
always @(posedge clk) begin
  waited <= o_valid && !o_ready && !rst;
  beat_before <= o_payload;
end

always @* if (!$initstate) begin
  if (queue.w_en) no_beat_is_lost: assert (queue.w_rdy);
  if (waited) output_holds: assert (o_valid && o_payload == beat_before);
  lemma_level: assert (queue.inner_level < 32);

  `COVER(reading_pauses, fsm_state == READ && !has_room && waited)
end
