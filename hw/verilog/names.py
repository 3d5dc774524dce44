"""Plain, unique Verilog names."""

import re
import warnings

from ...golden.errors import Macc9Error

# Those of SystemVerilog, as which many tools read every file, and a few that simulators add.
_KEYWORDS = """
    accept_on alias always always_comb always_ff always_latch and assert assign assume automatic before
    begin bind bins binsof bit bool break buf bufif0 bufif1 byte case casex casez cell chandle checker class
    clocking cmos config const constraint context continue cover covergroup coverpoint cross deassign
    default defparam design disable dist do edge else end endcase endchecker endclass endclocking endconfig
    endfunction endgenerate endgroup endinterface endmodule endpackage endprimitive endprogram endproperty
    endsequence endspecify endtable endtask enum event eventually expect export extends extern final
    first_match for force foreach forever fork forkjoin function generate genvar global highz0 highz1 if iff
    ifnone ignore_bins illegal_bins implements implies import incdir include initial inout input inside
    instance int integer interconnect interface intersect join join_any join_none large let liblist library
    local localparam logic longint macromodule mailbox matches medium modport module nand negedge nettype
    new nexttime nmos nor noshowcancelled not notif0 notif1 null or output package packed parameter pmos
    posedge primitive priority process program property protected pull0 pull1 pulldown pullup
    pulsestyle_ondetect pulsestyle_onevent pure rand randc randcase randsequence rcmos real realtime ref reg
    reject_on release repeat restrict return rnmos rpmos rtran rtranif0 rtranif1 s_always s_eventually
    s_nexttime s_until s_until_with scalared semaphore sequence shortint shortreal showcancelled signed
    small soft solve specify specparam static string strong strong0 strong1 struct super supply0 supply1
    sync_accept_on sync_reject_on table tagged task this throughout time timeprecision timeunit tran tranif0
    tranif1 tri tri0 tri1 triand trior trireg type typedef union unique unique0 unsigned until until_with
    untyped use uwire var vectored virtual void wait wait_order wand weak weak0 weak1 while wildcard wire
    with within wone wor wreal xnor xor
"""
KEYWORDS = frozenset(_KEYWORDS.split())


class NameWarning(UserWarning):
    """A signal has no name, or that of another in its module. It gets a number, which explains nothing."""


def check_module_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise Macc9Error(f"module name: expected letters, digits and underscores, found {name!r}")
    if name in KEYWORDS:
        raise Macc9Error(f"module name: {name!r} is a Verilog keyword")
    return name


class Namespace:
    """The names in use in one module, or those of the modules in one file."""

    def __init__(self, scope: str) -> None:
        self._scope = scope
        self._taken: set[str] = set()

    def __contains__(self, name: str) -> bool:
        return name in self._taken

    def numbered(self, wanted: str) -> str:
        """``wanted``, made legal, and with a number after it if it is taken."""
        name = plain = re.sub(r"\W+|^(?=\d)", "_", wanted, flags=re.ASCII) + "_" * (wanted in KEYWORDS)
        number = 1
        while name in self._taken:
            number += 1
            name = f"{plain}_{number}"
        self._taken.add(name)
        return name

    def own(self, wanted: str) -> str:
        """The same for a name that the designer chose, and that should need no change."""
        name = self.numbered(wanted)
        if name not in (wanted, f"{wanted}_"):
            warnings.warn(f"in {self._scope}, {wanted!r} needs a name of its own", NameWarning, stacklevel=2)
        return name
