// The finishers cannot stall, so the output queue must have room for all that they bring.

reg output_waited;
reg [$bits(o_payload)-1:0] output_before;
always @(posedge clk) {output_waited, output_before} <= {o_valid && !o_ready && !rst, o_payload};

wire [6:0] beats_coming = $countones({drain.on_the_way, drain.queue.w_en});

always @* if (running) begin
  if (drain.queue.w_en) no_beat_is_lost: assert (drain.queue.w_rdy);
  if (output_waited) output_holds: assert (o_valid && o_payload == output_before);

  lemma_room: assert (drain.queue.inner_level + drain.queue.r_rdy + beats_coming < `OUTPUT_DEPTH);

  reading_pauses: cover (drain.fsm_state == drain.READ && !drain.has_room && output_waited);
end
