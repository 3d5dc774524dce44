// Why a splitter keeps the promises of splitter.sv.

always @* if ($initstate) assume (RESET);

wire is_inside = !too_low && run_end <= window_end;
wire has_more = fsm_state == SIZE || fsm_state == OFFER && (advance || !last_burst);
wire [30:0] end_address = window_base + run_end;

always @* if (!$initstate && !rst) begin
  if (fsm_state != TAKE) lemma_beats: assert (transfer_beats != 0);
  if (advance) lemma_advance: assert (fsm_state == OFFER || fsm_state == TAKE);
  if (o_valid) lemma_offer: assert (fsm_state == OFFER && is_inside);
  if (has_more && is_inside && fits) begin
    lemma_left: assert (left != 0);
    lemma_start: assert (address >= lowest);
    lemma_end: assert (31'(address) + left == end_address);
  end

  second_burst_at_limit: cover (o_valid && fits && burst_address > start && 30'(burst_address) + burst_beats == limit);
  run_is_refused: cover (outside);
end
