// In the accelerator's top module: its reset, its registers and their AXI4-Lite port.
// Nothing is assumed of the master on s_axi.

always @* if ($initstate) assume (!aresetn);

reg read_waited, response_waited;
reg [33:0] read_before;
reg [1:0] response_before;
always @(posedge aclk) begin
  read_waited <= aresetn && s_axi_rvalid && !s_axi_rready;
  read_before <= {s_axi_rresp, s_axi_rdata};
  response_waited <= aresetn && s_axi_bvalid && !s_axi_bready;
  response_before <= s_axi_bresp;
end

// In bytes, and wide enough that nothing wraps.
wire [33:0] image_start = control.base_register;
wire [33:0] writable_start = image_start + control.writable_register;
wire [33:0] image_end = image_start + control.size_register;

wire is_usable = 3'(control.base_register | control.size_register | control.writable_register) == 0
                 && !control.size_register[31] && !control.writable_register[31] && control.image_end <= 1 << 29;
wire is_idle = control.fsm_state == control.IDLE;
wire is_stopping = control.fsm_state == control.STOP;

always @* if (!$initstate) begin
  s_axi_r_holds: assert (!read_waited || s_axi_rvalid && {s_axi_rresp, s_axi_rdata} == read_before);
  s_axi_b_holds: assert (!response_waited || s_axi_bvalid && s_axi_bresp == response_before);

  lemma_busy: assert (control.busy == !is_idle);
  lemma_clear: assert (control.clear == (is_idle || control.fsm_state == control.CLEAR));
  lemma_start: assert (!control.start || is_idle && s_axi_bvalid && !s_axi_awready);
  lemma_response: assert (!(s_axi_awready && s_axi_bvalid));
  if (control.start || control.busy) lemma_setup: assert (control.bad_setup || is_usable);
  if (s_axi_awready || control.start || control.busy)
    lemma_end: assert (control.image_end == control.base_register[31:3] + control.size_register[31:3]);
  lemma_halt: assert (!is_stopping || control.halt);

  s_axi_r_waits: cover (read_waited);
  s_axi_b_waits: cover (response_waited);
end
