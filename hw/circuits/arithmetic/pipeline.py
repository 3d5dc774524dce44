"""Named wires and pipeline registers."""

from amaranth import Module, Signal, Value

__all__ = ["delay", "stage"]


def stage(m: Module, name: str, value: Value, *, registered: bool = False) -> Signal:
    """Give ``value`` a name: as a wire, or a clock later as a register without reset.

    Amaranth copies an unnamed expression into each of its uses, so anything used twice needs this.
    """
    signal = Signal(value.shape(), name=name, reset_less=True)
    m.d["sync" if registered else "comb"] += signal.eq(value)
    return signal


def delay(m: Module, name: str, value: Value, cycles: int) -> Value:
    """``value`` as it was ``cycles`` clocks ago, through registers without reset: ``name_d1`` and so on."""
    for cycle in range(cycles):
        value = stage(m, f"{name}_d{cycle + 1}", value, registered=True)
    return value
