// In the accelerator's top module, for the master that writes.

wire [54:0] aw = {m_axi_awid, m_axi_awaddr, m_axi_awlen, m_axi_awsize, m_axi_awburst, m_axi_awlock,
                  m_axi_awcache, m_axi_awprot};
wire [72:0] w = {m_axi_wdata, m_axi_wstrb, m_axi_wlast};
wire [33:0] aw_end = m_axi_awaddr + ((m_axi_awlen + 1) << 3);
reg [54:0] aw_before;
reg [72:0] w_before;
reg aw_waited, w_waited;
// Bursts of which the slave has the address, or all the data, and which it has not answered.
reg [7:0] addressed, delivered;
always @(posedge aclk) begin
  aw_waited <= aresetn && m_axi_awvalid && !m_axi_awready;
  aw_before <= aw;
  w_waited <= aresetn && m_axi_wvalid && !m_axi_wready;
  w_before <= w;
  addressed <= aresetn ? addressed + (m_axi_awvalid && m_axi_awready) - m_axi_bvalid : 0;
  delivered <= aresetn ? delivered + (m_axi_wvalid && m_axi_wready && m_axi_wlast) - m_axi_bvalid : 0;
end

// AXI's rule for a slave, and the only assumption about it.
always @* if (!$initstate && m_axi_bvalid) assume (addressed != 0 && delivered != 0);

wire spare_is_last = writer.last.overfull && writer.last.spare[64];
wire newest_is_last = writer.last.overfull ? spare_is_last : m_axi_wlast;
wire [3:0] undelivered = writer.lengths.level + spare_is_last + (m_axi_wvalid && m_axi_wlast);

always @* if (!$initstate) begin
  aw_holds: assert (!aw_waited || m_axi_awvalid && aw == aw_before);
  w_holds: assert (!w_waited || m_axi_wvalid && w == w_before);
  if (m_axi_awvalid) begin
    aw_is_aligned_incr: assert (m_axi_awsize == 3 && m_axi_awburst == 1 && m_axi_awaddr[2:0] == 0);
    aw_stays_in_128_bytes: assert (m_axi_awaddr[6:3] + m_axi_awlen < 16);
    aw_stays_in_4_kb: assert (m_axi_awaddr[11:0] + ((m_axi_awlen + 1) << 3) <= 4096);
    aw_stays_writable: assert (m_axi_awaddr >= writable_start && aw_end <= image_end);
  end
  if (control.clear) run_ends_with_writes_answered: assert (addressed == 0 && !m_axi_awvalid && !m_axi_wvalid);

  lemma_addresses: assert (writer.outstanding == addressed + m_axi_awvalid + writer.answered);
  lemma_data: assert (writer.outstanding == delivered + undelivered + writer.answered);
  lemma_counts: assert (writer.outstanding <= 32 && addressed <= 32 && delivered <= 32);
  lemma_lengths: assert (writer.lengths.inner_level <= 4);
  lemma_spare: assert (!writer.last.overfull || m_axi_wvalid);
  lemma_open_burst: assert (!m_axi_wvalid || newest_is_last || writer.lengths.r_rdy);
  lemma_usable: assert (!writer.start || is_usable);
  lemma_quiet: assert (!control.clear || writer.outstanding == 0 && !writer.start);

  aw_waits_at_4_kb: cover (aw_waited && aw_end[11:0] == 0 && aw_end == image_end);
  aw_at_writable: cover (m_axi_awvalid && m_axi_awaddr == writable_start && writable_start != image_start);
  w_waits_during_stop: cover (w_waited && is_stopping);
  write_is_answered: cover (m_axi_bvalid);
end
