// The two halves of the result buffer.

// A bit for each clock from the window generator to the buffer, which is the highest.
wire [`STAGES-1:0] is_result = `IS_RESULT, is_last = `IS_LAST;
wire [`STAGES-1:0] is_last_result = is_result & is_last;
wire [5:0] jobs_arriving = $countones({is_last_result[`STAGES-1:1], is_result[0]});
wire writes_results = `RESULT_ENABLES != 0;

always @* if (running) begin
  if (results.claim) results_have_room_when_claimed: assert (results.free_halves != 0);
  if (drain.reads || results.read_release) results_are_whole_when_read: assert (results.full_halves != 0);
  if (writes_results && results.read_ready)
    waiting_results_are_not_written: assert (results.full_halves == 1 && results.write_half != results.read_half);

  lemma_result_halves: assert (results.free_halves + jobs_arriving + results.full_halves == 2);
  lemma_result_half: assert (results.write_half == (results.read_half ^ results.full_halves[0]));
  lemma_no_gaps: assert (((is_result & ~is_last) >> 1 & ~is_result) == 0);
  if (drain.fsm_state != drain.JOB) lemma_draining: assert (results.read_ready && drain.jobs_valid);

  results_arrive_while_others_leave: cover (writes_results && drain.reads);
end
