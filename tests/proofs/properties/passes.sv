// In the engine's top module, as are lines.sv, weights.sv, results.sv, drain.sv and tables.sv.
// Any stream may stall for any time, and may carry any data. `NAME comes from engine.py.

always @* if ($initstate) assume (rst);
wire running = !$initstate && !rst;

always @* if (running && window.passes_valid)
  assume (window.passes_job_pixels >= 1 && window.passes_job_pixels <= `TILE);

always @* if (running) begin
  if (jobs_valid && jobs_ready) no_command_is_lost: assert (`QUEUES_HAVE_ROOM);
  if (window.start) begin
    pass_was_offered: assert (window.passes_valid);
    passes_do_not_overlap: assert (!window.tag_valid || window.tag_last_pixel);
    lemma_waited: assert (window.wait_ == 0);
  end

  lemma_queues: assert (`QUEUE_LEVELS);
  lemma_pass_state: assert (passes.fsm_state <= passes.DONE);
  if (passes.fsm_state != passes.JOB) lemma_pass_job: assert (passes.jobs_valid);
  if (window.tag_valid) begin
    lemma_pixels: assert (window.pixels_left != 0 && window.pixels_left <= window.wait_ + 2);
    lemma_last_pixel: assert (window.tag_last_pixel == (window.pixels_left == 1));
  end else lemma_first_pixel: assert (!window.tag_first_pixel);

  passes_follow_without_a_gap: cover (window.start && window.tag_valid);
end
