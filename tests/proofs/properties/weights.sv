// The set of weights that waits behind the one in use.

reg weights_are_claimed;
always @(posedge clk) weights_are_claimed <= (weights.claim || weights_are_claimed && !weights.swap) && !rst;

wire [2:0] asks_for_weights = `ASKS_FOR_WEIGHTS;

always @* if (running) begin
  if (weights.claim) weights_are_whole_when_claimed: assert (weights.ready && !weights_are_claimed);
  if (weights.swap) weights_are_claimed_when_swapped: assert (weights_are_claimed);
  if (weights_are_claimed) claimed_weights_stand: assert (!weights.takes_weights_d1);

  lemma_occupied: assert (weights.ready + weights_are_claimed == 2'(weights.occupied));
  lemma_swap: assert ($countones({asks_for_weights, weights.swap}) == weights_are_claimed);

  weights_are_swapped: cover (weights.swap);
end
