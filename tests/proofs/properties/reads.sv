// In the accelerator's top module, once for each master. Nothing is assumed of the slave.

wire [54:0] m_axi_ar = {m_axi_arid, m_axi_araddr, m_axi_arlen, m_axi_arsize, m_axi_arburst, m_axi_arlock,
                        m_axi_arcache, m_axi_arprot};
wire [33:0] m_axi_ar_end = m_axi_araddr + ((m_axi_arlen + 1) << 3);
reg [54:0] m_axi_ar_before;
reg m_axi_ar_waited;
always @(posedge aclk) begin
  m_axi_ar_waited <= aresetn && m_axi_arvalid && !m_axi_arready;
  m_axi_ar_before <= m_axi_ar;
end

always @* if (!$initstate) begin
  m_axi_ar_holds: assert (!m_axi_ar_waited || m_axi_arvalid && m_axi_ar == m_axi_ar_before);
  if (m_axi_arvalid) begin
    m_axi_ar_is_aligned_incr: assert (m_axi_arsize == 3 && m_axi_arburst == 1 && m_axi_araddr[2:0] == 0);
    m_axi_ar_stays_in_128_bytes: assert (m_axi_araddr[6:3] + m_axi_arlen < 16);
    m_axi_ar_stays_in_4_kb: assert (m_axi_araddr[11:0] + ((m_axi_arlen + 1) << 3) <= 4096);
    m_axi_ar_stays_in_image: assert (m_axi_araddr >= image_start && m_axi_ar_end <= image_end);
    lemma_m_axi_ar_in_run: assert (!control.clear);
  end

  m_axi_ar_waits_at_4_kb: cover (m_axi_ar_waited && m_axi_ar_end[11:0] == 0 && m_axi_ar_end == image_end);
end
