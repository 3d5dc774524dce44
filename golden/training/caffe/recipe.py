"""A solver and its net, read into a recipe."""

from collections.abc import Sequence
from typing import Any, cast

from ...errors import Macc9Error, errors_at, shorten
from ...layers import Softmax, SoftmaxLoss
from ...layers.scoring import Judge
from ...network import Action, Network, Tensor
from ...readers.caffe import Blob, Definition
from ...readers.caffe.context import Context
from ...readers.caffe.layer_types import OPERATIONS
from ...readers.caffe.schema import Message
from ..descent.recipe import Parameter, Recipe, Schedule
from ..descent.rules import AdaDelta, AdaGrad, Adam, Nesterov, RmsProp, Rule, Sgd
from ..descent.schedules import caffe_policies
from ..losses.loss import Loss
from ..losses.values import Euclidean, LabelLoss, SoftmaxLabelLoss
from .solver import Solver

RULES: dict[str, type[Rule]] = {
    "sgd": Sgd,
    "nesterov": Nesterov,
    "adagrad": AdaGrad,
    "rmsprop": RmsProp,
    "adadelta": AdaDelta,
    "adam": Adam,
}
LOSS_TYPES = ("SoftmaxWithLoss", "EuclideanLoss", "Accuracy")
RESHAPING_TYPES = ("Reshape", "Flatten", "Split")


def _loss(layer: Message, tensor: str, network: Network) -> Loss:
    if layer.type not in LOSS_TYPES:
        raise Macc9Error(f"expected a loss among {', '.join(LOSS_TYPES)}, found {shorten(layer.type)}")
    if len(layer.bottom) != 2 or tensor not in network.tensors or layer.bottom[1] in network.tensors:
        raise Macc9Error("expected the net's output and then the data's labels as bottoms, found others")
    shape = network.tensors[tensor].shape
    weight = layer.loss_weight[0] if layer.loss_weight else float(layer.type != "Accuracy")
    name = layer.top[0] if layer.top else layer.name
    common: dict[str, Any] = {"name": name, "source": tensor, "shape": shape[1:], "weight": weight}
    if layer.type == "EuclideanLoss":
        return Euclidean(**common)
    judge = cast(
        Judge, OPERATIONS[layer.type].read(Context(layer, (shape,), (), training=True, order="direct"))
    )
    if judge.axis == 0:
        raise Macc9Error("expected the classes on an axis after the batch's, found axis 0")
    if layer.type == "Accuracy":
        return LabelLoss(judge=judge, **common)
    return SoftmaxLabelLoss(judge=cast(SoftmaxLoss, judge), **common)


def _closing_softmax(network: Network) -> tuple[Loss, ...]:
    """A deploy net has no loss, but its last Softmax implies one."""
    last = network.layers[-1]
    if last.operation.action is not Action.SOFTMAX or not (axis := cast(Softmax, last.operation).axis):
        return ()
    source: Tensor = network.tensors[last.inputs[0]]
    judge = SoftmaxLoss(axis=axis)
    return (SoftmaxLabelLoss(judge=judge, name="loss", source=source.name, shape=source.shape[1:]),)


def _label_origin(judge: Message, layers: Sequence[Message]) -> str:
    """The data's blob that reaches ``judge`` as its labels."""
    blob: str = judge.bottom[1]
    for layer in reversed(layers):
        if blob in layer.top and layer.bottom:
            if layer.type not in RESHAPING_TYPES:
                found = f"{shorten(layer.type)} layer {shorten(layer.name, 80)}"
                raise Macc9Error(f"expected labels as the data holds them, found them changed by the {found}")
            blob = layer.bottom[0]
    return blob


def read_losses(definition: Definition) -> tuple[Loss, ...]:
    """Losses and accuracies, in the order of the file."""
    network, losses, labels = definition.network, [], set()
    for loss in definition.losses:
        with errors_at(f"{network.source}: layer {shorten(loss.message.name, 80)}"):
            losses.append(_loss(loss.message, loss.tensor, network))
            labels.add(_label_origin(loss.message, definition.message.layer))
    if len(labels) > 1:
        names = ", ".join(map(shorten, sorted(labels)))
        raise Macc9Error(f"{network.source}: expected one blob of labels for all losses, found {names}")
    if not (found := tuple(losses) or _closing_softmax(network)):
        raise Macc9Error(
            f"{network.source} has nothing to learn from. Add a loss ({', '.join(LOSS_TYPES)}) or a last "
            "Softmax"
        )
    if len(network.inputs) != 1:
        names = ", ".join(tensor.name for tensor in network.inputs)
        raise Macc9Error(f"{network.source}: expected one input beside the labels, found {names}")
    return found


def _refuse_other_gradients(definition: Definition) -> None:
    judges = [loss.message for loss in definition.losses]
    for layer in definition.message.layer:
        is_judge = layer in judges
        if False in layer.propagate_down[: 1 if is_judge else None] or (
            any(layer.loss_weight) and not is_judge
        ):
            raise Macc9Error(
                f"{definition.network.source}: layer {shorten(layer.name, 80)}: expected loss_weight only "
                "on a loss and propagate_down: false only for labels, since macc9 implements no more"
            )


def sharing_groups(blobs: Sequence[Blob]) -> list[list[Blob]]:
    """The blobs that are one parameter, its owner first, in the order of a solver's history."""
    groups: dict[object, list[Blob]] = {}
    for blob in blobs:
        groups.setdefault(blob.shared_name or (blob.layer, blob.index), []).append(blob)
    return list(groups.values())


def _parameter(group: Sequence[Blob]) -> Parameter:
    key, *twins = ((blob.tensor, blob.path) for blob in group)
    # A multiple that any of them states holds for all.
    rate = next((blob.lr_mult for blob in group if blob.lr_mult != 1), 1.0)
    decay = next((blob.decay_mult for blob in group if blob.decay_mult != 1), 1.0)
    return Parameter(key, rate, decay, tuple(twins))


def _rule(solver: Solver) -> Rule:
    settings = solver.settings
    if (rule := RULES.get(settings.type.lower())) is None:
        raise solver.error("type", "one of SGD, Nesterov, AdaGrad, RMSProp, AdaDelta, Adam")
    if rule in (AdaGrad, RmsProp) and settings.momentum:
        raise solver.error("momentum", f"0 with {settings.type}")
    memory = "rms_decay" if rule is RmsProp else "momentum2"
    for key in ("momentum", memory):
        if not 0 <= getattr(settings, key) < 1:
            raise solver.error(key, "a number from 0 to under 1")
    return rule(settings.momentum, getattr(settings, memory), settings.delta)


def read_schedule(solver: Solver, rate: float | None = None) -> Schedule:
    settings, name = solver.settings, solver.settings.lr_policy.lower()
    policies = caffe_policies(
        settings.gamma, settings.power, settings.stepsize, list(settings.stepvalue), settings.max_iter
    )
    if name not in policies:
        raise solver.error("lr_policy", f"one of {', '.join(policies)}")
    needed = {"step": "stepsize", "poly": "max_iter"}.get(name)
    if needed and getattr(settings, needed) < 1:
        raise solver.error(needed, f"at least 1 with the policy {name}")
    base = settings.base_lr if rate is None else rate
    return lambda finished: base * policies[name](finished)


def read_recipe(solver: Solver, definition: Definition, rate: float | None = None) -> Recipe:
    """``rate`` takes the place of ``base_lr``."""
    settings, losses = solver.settings, read_losses(definition)
    if settings.regularization_type.upper() not in ("L1", "L2"):
        raise solver.error("regularization_type", "L1 or L2")
    _refuse_other_gradients(definition)
    return Recipe(
        mini_batch=definition.network.inputs[0].shape[0],
        passes=settings.iter_size,
        losses=losses,
        parameters=tuple(map(_parameter, sharing_groups(definition.blobs))),
        rule=_rule(solver),
        schedule=read_schedule(solver, rate),
        divisor=settings.iter_size,
        cost_divisor=settings.iter_size,
        weight_decay=settings.weight_decay,
        l1=settings.regularization_type.upper() == "L1",
        clip=settings.clip_gradients if settings.clip_gradients >= 0 else None,
    )
