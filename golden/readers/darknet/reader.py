"""From a cfg and its weights to a network."""

from collections.abc import Sequence
from typing import get_args

from ...errors import Macc9Error, errors_at, shorten, warn
from ...files import StrPath
from ...layers import Order
from ...network import Input, Network, NetworkBuilder, Numerics, Preprocessing, format_shape
from .cfg import Section, read_sections
from .dialect import DIALECTS, Dialect, choose_dialect, drop_ignored_keys
from .keys import refuse_unsupported_keys, warn_of_capitals, warn_of_unknown_keys
from .sections import OPERATIONS, Context, sources
from .weights import fitting_header, parameter_count, read_weights

MAX_INPUT_SIDE = 16_384


def _image(sections: Sequence[Section], dialect: Dialect) -> Input:
    net = sections[0]
    shape = (net.integer(key, None, 1, MAX_INPUT_SIDE) for key in ("channels", "height", "width"))
    resize = "stretch" if any(section.kind == "detection" for section in sections) else dialect.resize
    resize = "letterbox" if net.flag("letter_box") else resize
    return Input(name="input", shape=(1, *shape), preprocessing=Preprocessing(resize=resize))


def _add_layer(builder: NetworkBuilder, section: Section, context: Context) -> None:
    if section.kind not in OPERATIONS:
        raise Macc9Error(
            f"{section.path}:{section.line}: the layer {shorten(f'[{section.kind}]')} is not supported. "
            f"macc9 knows {', '.join(OPERATIONS)}"
        )
    refuse_unsupported_keys(section)
    inputs = sources(section, context)
    operation = OPERATIONS[section.kind](section, context)
    index, origin = len(builder.layers), f"{section.path}:{section.line}"
    with errors_at(f"{section.place()} layer {index}"):
        builder.add(f"layer_{index:02d}", operation, inputs, origin, parameter_count(operation))
    if section.kind == "shortcut":
        small, large = sorted(builder.tensors[name].shape[2:] for name in inputs)
        if any(side % part for side, part in zip(large, small, strict=True)):
            sizes = f"{format_shape(small)} and {format_shape(large)}"
            warn(f"{section.place()} maps of {sizes} do not line up; adding only parts, as Darknet does")


def _network(sections: Sequence[Section], dialect: Dialect, reason: str, order: Order) -> Network:
    for section in sections:
        drop_ignored_keys(section, dialect)
    image = _image(sections, dialect)
    with errors_at(sections[0].place()):
        builder = NetworkBuilder([image])
    for section in sections[1:]:
        _add_layer(builder, section, Context(dialect, order, image, builder.layers))
    return Network(
        inputs=builder.inputs,
        layers=tuple(builder.layers),
        source=sections[0].path,
        numerics=Numerics(format="float32", dialect=dialect.name, dialect_reason=reason or None, order=order),
        has_weights=not any(layer.parameter_count for layer in builder.layers),
        input_calibration=tuple(sections[0].reals("input_calibration")),
    )


def read_darknet(
    cfg: StrPath, weights: StrPath | None = None, *, dialect: str | None = None, order: Order = "direct"
) -> Network:
    """Without ``weights``, a network that has parameters has its shapes but cannot run."""
    if order not in get_args(Order):
        raise Macc9Error(f"expected the order direct or gemm, found {shorten(order)}")
    sections = read_sections(cfg)
    if len(sections) == 1:
        raise Macc9Error(f"{cfg} has no layers. Add at least one layer after [net]")
    chosen, reason = choose_dialect(sections, dialect)
    network = _network(sections, chosen, reason, order)
    # Only the length of the weights tells which program's [batchnorm] a cfg means.
    undecided = dialect is None and any(section.kind == "batchnorm" for section in sections)
    if undecided and weights is not None and not fitting_header(weights, network):
        with_biases = _network(sections, DIALECTS["alexeyab"], "[batchnorm] with biases", order)
        network = with_biases if fitting_header(weights, with_biases) else network
    for section in sections:
        warn_of_unknown_keys(section)
    warn_of_capitals(sections)
    return network if weights is None else read_weights(weights, network)
