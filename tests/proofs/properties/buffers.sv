// In the engine's top module. Any stream may stall for any time, and may carry any data.

always @* if ($initstate) assume (rst);
// The only assumption about commands.
always @* if (!$initstate && window.passes_valid)
  assume (window.passes_job_pixels >= 1 && window.passes_job_pixels <= TILE);

reg scanned, weights_are_claimed;
always @(posedge clk) begin
  scanned <= window.tag_valid && !rst;
  weights_are_claimed <= (weights.claim || weights_are_claimed && !weights.swap) && !rst;
end

wire writes_lines = lines.write_enables != 0;
wire written_half = lines.write_address >> $bits(lines.write_address) - 1;
wire scanned_half = lines.read_addresses_0 >> $bits(lines.read_addresses_0) - 1;
wire writes_results = results.filter_0_bank_0.write_enable;

always @* if (!$initstate && !rst) begin
  if (window.passes_ready) begin
    pass_was_offered: assert (window.passes_valid);
    passes_do_not_overlap: assert (!window.tag_valid || window.tag_last_pixel);
  end

  if (lines.read_claim) lines_are_loaded_when_claimed: assert (lines.read_ready);
  if (lines.read_release) lines_are_held_when_released: assert (lines.free_halves < 2);
  if (scanned && writes_lines) lines_in_use_are_not_written: assert (written_half != scanned_half);

  if (weights.claim) weights_are_whole_when_claimed: assert (weights.ready && !weights_are_claimed);
  if (weights.swap) weights_are_claimed_when_swapped: assert (weights_are_claimed);
  if (weights_are_claimed) claimed_weights_stand: assert (!weights.takes_weights_d1);

  if (results.claim) results_have_room_when_claimed: assert (results.ready);
  if (drain.reads || results.read_release) results_are_whole_when_read: assert (results.read_ready);
  if (writes_results && results.read_ready)
    waiting_results_are_not_written: assert (results.full_halves == 1 && results.write_half != results.read_half);

  if (jobs_valid && jobs_ready)
    no_command_is_lost: assert (lines_jobs.w_rdy && weights_jobs.w_rdy && passes_jobs.w_rdy && drain_jobs.w_rdy);

  `COVER(lines_load_during_a_pass, scanned && writes_lines)
  `COVER(weights_are_swapped, weights.swap)
  `COVER(results_arrive_while_others_leave, writes_results && drain.reads)
end
