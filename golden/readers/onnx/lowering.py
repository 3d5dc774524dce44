"""From "decode, compute in float, quantise" to integer layers."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ... import layers
from ...errors import errors_at
from ...formats import Encoding
from ...formats.steps import Table
from ...integer import IntegerConvolution
from ...layers import Activation, Convolution, Decode, Quantize, Wrapped
from ...network import Array, Layer, Network, Operation, Shape
from ..draft import Draft
from . import integer_rules as rules
from .context import Coded, Context

DIALECTS = ("exact", "unfused", "avx2")
QONNX_DIALECTS = ("qonnx", "exact")
# These compute in float32 all that the file does not state as an integer operator.
IN_FLOAT = ("unfused", "qonnx")
FLOAT32_BITS = 24
# A bias whose scale is further than this from the sum's is not in the sum's units.
BIAS_SCALE_TOLERANCE = 1e-5


def lower(network: Network, context: Context, dialect: str) -> Network:
    draft = Draft(network)
    for layer in draft:
        with errors_at(layer.origin), np.errstate(all="ignore"):
            if sources := _decoded_inputs(layer.operation):
                _Lowering(draft, context, layer, sources, dialect).run()
            elif layer.encoding and (layer.operation.moves_values or layer.kind == "pad"):
                _skip_same_quantizer(draft, layer)
            elif dialect in IN_FLOAT and isinstance(real := layer.operation.core, Convolution):
                blocked = layers.BlockedConvolution(real, layer.name in context.transposed)
                before = layer.operation.before if isinstance(layer.operation, Wrapped) else (None,)
                draft.update(replace(layer, operation=Wrapped(blocked, before, note="(float)")))
    return draft.finish()


def _decoded_inputs(operation: Operation) -> list[Encoding]:
    """Their encodings, if all the inputs are codes with one scale each."""
    if not isinstance(operation, Wrapped) or operation.after:
        return []
    found = [
        step.encoding
        for step in operation.before
        if isinstance(step, Decode) and len(step.encoding.scales) == 1
    ]
    return found if len(found) == len(operation.before) else []


def _skip_same_quantizer(draft: Draft, layer: Layer) -> None:
    reader = draft.sole_reader(layer)
    if reader and isinstance(reader.operation, layers.Identity) and reader.encoding == layer.encoding:
        draft.merge([layer, reader], layer.operation)


def _is_clamp(operation: Operation) -> bool:
    return isinstance(operation, Activation) and operation.name in ("relu", "relu6", "clip")


def _repeats_last(shape: Shape, other: Shape) -> bool:
    """Whether the innermost run of a broadcast takes one value of ``shape`` and many of ``other``."""
    pairs = zip(reversed((1,) * len(other) + shape), reversed((1,) * len(shape) + other), strict=True)
    return next((own == 1 for own, size in pairs if max(own, size) > 1), True)


def _is_exact_in_float(sums: IntegerConvolution, source: Encoding, real: Convolution) -> bool:
    """Whether no order of summing rounds. A connected layer's bias starts its sum, and so might."""
    are_powers_of_two = (np.frexp([*source.scales, *sums.sum_scales])[0] == 0.5).all()
    largest = max(abs(limit - source.zero_point) for limit in source.format.limits)
    reach = largest * int(np.abs(sums.weights, dtype=np.int64).sum(axis=(1, 2, 3)).max())
    units = real.bias / sums.sum_scales if real.flatten_axis else np.zeros(1)
    return bool(are_powers_of_two and not (units % 1).any() and reach + np.abs(units).max() < 2**FLOAT32_BITS)


class _Lowering:
    """One float operation on decoded inputs. ``tail`` has the clamps and the quantiser that follow it."""

    def __init__(
        self, draft: Draft, context: Context, layer: Layer, sources: Sequence[Encoding], dialect: str
    ) -> None:
        self.draft, self.context, self.layer, self.sources, self.dialect = (
            draft,
            context,
            layer,
            sources,
            dialect,
        )
        self.is_stated = layer.origin in context.integer_origins
        self.in_float = dialect in IN_FLOAT and not self.is_stated
        self.core = layer.operation.core
        self.constants = context.operands.get(layer.name, {})
        self.shapes = [draft.tensor(name).shape for name in layer.inputs]
        self.reshape: Layer | None = None
        self.tail: list[Layer] = []
        reader = draft.sole_reader(layer)
        if reader and layer.name in context.helpers and isinstance(reader.operation, layers.Reshape):
            self.reshape, reader = reader, draft.sole_reader(reader)
        while reader and _is_clamp(reader.operation) and len(self.tail) < 2:
            self.tail.append(reader)
            reader = draft.sole_reader(reader)
        self.quantize: Quantize | None = None
        if (
            reader
            and isinstance(quantize := reader.operation, Quantize)
            and quantize.scale.size == quantize.zero_point.size == 1
            and reader.encoding
        ):
            self.quantize = quantize
            self.tail.append(reader)

    def run(self) -> None:
        target = None if self.in_float else self._target()
        operation = self._integer_rule(target) if target else None
        if operation is None and self.quantize and self.is_stated and len(self.tail) == 1:
            operation = Wrapped(self.layer.operation, (None,) * len(self.sources), (self.quantize,))
        if operation is None:
            self._without_rule()
        elif self.reshape is None:
            self.draft.merge([self.layer, *self.tail], operation)
        else:
            self._merge_around_reshape(operation, self.reshape)

    def _merge_around_reshape(self, operation: Operation, reshape: Layer) -> None:
        encoding = self.tail[-1].encoding
        self.draft.update(replace(self.layer, operation=operation, encoding=encoding))
        merged = self.draft.merge([reshape, *self.tail], reshape.operation)
        self.draft.update(replace(merged, parts=()))

    def _target(self) -> rules.Target | None:
        """Only ONNX's own quantiser, on up to 8 bits, ends an integer operator."""
        if self.quantize is None or self.quantize.adds_first or not (encoding := self.tail[-1].encoding):
            return None
        if any(one.format.bits != 8 for one in (*self.sources, encoding)):
            return None
        limits, activation = np.array([-np.inf, np.inf], np.float32), Activation()
        for clamp in self.tail[:-1]:
            assert isinstance(clamp.operation, Activation)
            activation = clamp.operation
            limits = np.clip(limits, -3e38, 3e38).astype(np.float32)
            limits = activation.reference(limits)
        low, high = self.quantize.reference(limits).ravel().tolist()
        return rules.Target(encoding, low, high, activation)

    def _integer_rule(self, target: rules.Target) -> Operation | None:
        assert self.quantize is not None
        source, shape = self.sources[0], self.shapes[0]
        match self.core:
            case Convolution():
                return self._convolution(self.core, target)
            case layers.Shortcut() | layers.Eltwise(operation="sum") if operands := self._operands():
                return rules.addition(*operands, target)
            case layers.Eltwise(operation="prod") if operands := self._operands():
                return rules.product(*operands, target)
            case layers.MatMul():
                return rules.matrix_product(source, self.sources[1], target)
            case layers.GlobalAveragePool():
                return rules.global_average(source, math.prod(shape[2:]), target)
            case layers.AveragePool(window=window):
                if window.size == shape[2:] and not any((*window.pad_before, *window.pad_after)):
                    return rules.global_average(source, math.prod(shape[2:]), target)
                return rules.average(replace(self.core, by_columns=False), source, target)
            case layers.Softmax(axis=int(axis)) if len(self.tail) == 1:
                return rules.softmax(axis, shape[axis], source, target)
            case layers.Route():
                return rules.joining(self.core, self.sources, self.quantize, target)
        return None

    def _operands(self) -> tuple[rules.Operand, rules.Operand] | None:
        """The two of a sum or a product, if both are codes with one scale."""
        operands, shapes = [rules.Operand(source) for source in self.sources], list(self.shapes)
        if isinstance(self.core, layers.Eltwise) and self.core.constant is not None:
            coded = self.constants.get("constant")
            if not coded or coded.format.bits != 8 or shapes[0] != self.layer.shape:
                return None
            if np.ptp(coded.scales) or np.ptp(coded.zero_points):
                return None
            encoding = Encoding(coded.format, (float(coded.scales.flat[0]),), int(coded.zero_points.flat[0]))
            codes = coded.codes.reshape((1,) * (len(shapes[0]) - coded.codes.ndim) + coded.codes.shape)
            place = int(not self.core.constant_first)
            operands.insert(
                place, rules.Operand(encoding, codes[0] if codes.ndim > 2 and len(codes) == 1 else codes)
            )
            shapes.insert(place, codes.shape)
        if len(operands) != 2:
            return None
        if self.layer.axes:
            shapes = [tuple(shape[axis] for axis in self.layer.axes) for shape in shapes]
        return replace(operands[0], is_repeated=_repeats_last(*shapes)), operands[1]

    def _weights(self) -> Coded | None:
        weights = self.constants.get("weights")
        is_whole = weights is not None and not (weights.zero_points % 1).any()
        return weights if weights and is_whole and rules.filter_scales(weights) is not None else None

    def _stored_bias(self, real: Convolution, units: Array) -> Array | None:
        """The file's codes, if they are in the sum's units."""
        bias = self.constants.get("bias")
        if bias and not bias.zero_points.any() and np.allclose(bias.scales, units, BIAS_SCALE_TOLERANCE, 0):
            return np.broadcast_to(bias.codes, real.filters)
        return None

    def _bias_codes(self, real: Convolution, weights: Coded) -> Array | None:
        """A real bias is rounded to the sum's units, as the runtime does."""
        units = rules.scale_of(self.sources[0]) * weights.scales[:, 0, 0, 0]
        if (stored := self._stored_bias(real, units)) is not None:
            return stored
        codes = np.rint(real.bias / units)
        return codes if (np.abs(codes) < 2**31).all() else None

    def _convolution(self, real: Convolution, target: rules.Target) -> Operation | None:
        if (weights := self._weights()) is None or (bias := self._bias_codes(real, weights)) is None:
            return None
        exact = rules.requantized(rules.exact_sums(real, weights, self.sources[0], bias), target)
        return rules.with_saturating_pairs(exact, weights) if self.dialect == "avx2" else exact

    def _without_rule(self) -> None:
        """A convolution still sums its codes exactly, unless the dialect's float sum could differ."""
        if not isinstance(real := self.core, Convolution):
            return
        weights = self._weights()
        sums = weights and rules.exact_sums(real, weights, self.sources[0], None)
        if weights and sums and (not self.in_float or _is_exact_in_float(sums, self.sources[0], real)):
            if not self.in_float and (bias := self._stored_bias(real, sums.sum_scales)) is not None:
                operation = rules.scaled_in_float(
                    rules.exact_sums(real, weights, self.sources[0], bias), np.zeros(1)
                )
            else:
                operation = rules.scaled_in_float(sums, real.bias)
        else:
            codes = (
                (sums.tables()["weights"], Table("weight_scales", weights.scales[:, 0, 0, 0]))
                if weights and sums
                else ()
            )
            blocked = layers.BlockedConvolution(real, self.layer.name in self.context.transposed, codes)
            operation = layers.in_float(blocked, (self.sources[0],), None)
        self.draft.update(replace(self.layer, operation=operation))
