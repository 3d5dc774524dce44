// The two halves of the line buffers. Nothing is claimed once a command has kept or reused its input.

reg scanned, was_shared;
wire is_shared = was_shared || `SHARES_INPUT;
always @(posedge clk) {scanned, was_shared} <= rst ? 0 : {window.tag_valid, is_shared};

wire writes_lines = `LINE_ENABLES != 0;
wire written_half = `LINE_ADDRESS >> $bits(`LINE_ADDRESS) - 1;
wire scanned_half = lines.read_addresses_0 >> $bits(lines.read_addresses_0) - 1;

wire in_kernel = (passes.fsm_state == passes.WALK || passes.fsm_state == passes.OFFER) && !passes.starts_kernel;
wire [1:0] leaving = (window.tag_valid && window.releases) + lines.read_release;

always @* if (running && !is_shared) begin
  if (lines.read_claim) lines_are_loaded_when_claimed: assert (lines.unclaimed_sets != 0);
  if (lines.read_release) lines_are_held_when_released: assert (lines.free_halves < 2);
  if (scanned && writes_lines) lines_in_use_are_not_written: assert (written_half != scanned_half);

  lemma_line_halves: assert (lines.free_halves + `ARRIVING + lines.unclaimed_sets + in_kernel + leaving == 2);
  lemma_line_half: assert ((lines.half ^ lines.free_halves[0]) == (window.half ^ window.releases ^ leaving[0]));
  if (window.tag_valid) lemma_kernel: assert (in_kernel == !window.releases);
  if (lines.loading) lemma_one_set: assert (`ONE_SET_A_HALF);

  lines_load_during_a_pass: cover (scanned && writes_lines);
end
