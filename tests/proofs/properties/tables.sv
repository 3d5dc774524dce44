// The queue of tables, and their ring of four slots.

wire [8:0] drained_filters = drain.jobs_payload_filters, drained_tables = drain.jobs_payload_tables;
always @* if (running && drain.jobs_valid) begin
  assume (drained_filters >= 1 && drained_filters <= `FILTERS);
  assume (!drain.jobs_payload_pool || drained_tables == 0);
end

wire in_table = drained_tables != 0 && (drain.fsm_state == drain.READ
                || drain.fsm_state == drain.FILTER && drained_tables == 1 && drain.results_filter != 0);
wire [6:0] tables_in_use = in_table + $countones(drain.releases);
wire [1:0] written_slot = drain.lookup.written >> 5;
wire [1:0] table_beats_coming = drain.lookup.queue.fetching + drain.lookup.queue.valid;
wire [5:0] table_beats_taken = drain.lookup.written[4:0] + table_beats_coming;
wire [6:0] whole_tables = tables_in_use + drain.lookup.waiting;

always @* if (running) begin
  if (drain.lookup.queue.ram.write_enable) no_table_beat_is_lost: assert (drain.lookup.queue.level < `TABLE_DEPTH);
  if (drain.lookup.claim) table_is_whole_when_claimed: assert (drain.lookup.waiting != 0);
  if (drain.lookup.queue.valid)
    whole_tables_are_not_written: assert (2'(written_slot - drain.lookup.slot) >= whole_tables);

  lemma_table_level: assert (drain.lookup.queue.level + drain.lookup.queue.ram.write_enable <= `TABLE_DEPTH);
  lemma_table_beats: assert (drain.lookup.taken == table_beats_taken[4:0]);
  lemma_slots: assert (drain.lookup.free + table_beats_taken[5] + whole_tables == 4);
  if (drain.lookup.free == 0) lemma_full: assert (drain.lookup.taken == 0);
  lemma_slot: assert (written_slot == 2'(drain.lookup.slot + whole_tables));
  if (drain.fsm_state == drain.FILTER || drain.fsm_state == drain.READ)
    lemma_filter: assert (drain.results_filter < drained_filters);

  table_is_claimed: cover (drain.lookup.claim);
end
