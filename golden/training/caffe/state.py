"""The trainer's state as Caffe keeps it: blobs in a .caffemodel, and history in a .solverstate."""

from pathlib import Path

import numpy as np

from ...errors import Macc9Error, errors_at, shorten
from ...files import atomic_path
from ...network import Array, Network
from ...readers.caffe import (
    Definition,
    blob_message,
    blob_values,
    messages,
    read_binary_message,
    write_caffemodel,
)
from ...readers.caffe.binary import Arrays
from ...readers.caffe.blobs import by_layer
from ...readers.caffe.schema import Message
from ..descent.schedules import multistep_count
from ..descent.trainer import State, Trainer
from .fillers import fill
from .recipe import sharing_groups
from .solver import find_named


def filled(definition: Definition, arrays: Arrays, random: np.random.Generator) -> Network:
    """The net with ``arrays``, and with its fillers' values in the layers that those lack."""
    complete = {name: dict(enumerate(own)) for name, own in arrays.items()}
    for group in sharing_groups(definition.blobs):
        if known := [arrays[blob.layer][blob.index] for blob in group if blob.layer in arrays]:
            values = known[0]
        else:
            with errors_at(f"{definition.network.source}: layer {shorten(group[0].layer, 80)}"):
                values = fill(group[0], random)
        for blob in group:
            complete.setdefault(blob.layer, {})[blob.index] = values
    return definition.with_arrays({name: [own[i] for i in sorted(own)] for name, own in complete.items()})


def layer_blobs(definition: Definition, state: State) -> dict[str, list[Array]]:
    return {
        name: [blob.to_caffe(state.arrays[blob.tensor, blob.path]) for blob in blobs]
        for name, blobs in by_layer(definition.blobs).items()
    }


def _drops_made(settings: Message, iteration: int) -> int:
    policy = settings.lr_policy.lower()
    if policy == "step":
        return iteration // settings.stepsize
    return multistep_count(settings.stepvalue, iteration) if policy == "multistep" else 0


def numbered_files(prefix: str, iteration: int) -> list[Path]:
    return [Path(f"{prefix}_iter_{iteration}.{kind}") for kind in ("caffemodel", "solverstate")]


def write_solver_snapshot(
    prefix: str, settings: Message, definition: Definition, trainer: Trainer
) -> list[Path]:
    """The caffemodel goes first, so that no state ever names a missing one."""
    model, state = numbered_files(prefix, trainer.finished)
    write_caffemodel(model, definition.message, layer_blobs(definition, trainer.state))
    history = [
        blob_message(owner.to_caffe(trainer.state.history[owner.tensor, owner.path][row]))
        for row in range(trainer.recipe.rule.histories)
        for owner, *_ in sharing_groups(definition.blobs)
    ]
    message = messages.SolverState(
        iter=trainer.finished,
        learned_net=str(model),
        history=history,
        current_step=_drops_made(settings, trainer.finished - 1),
    )
    with atomic_path(state) as scratch:
        scratch.write_bytes(message.SerializeToString())
    return [model, state]


def read_solver_state(path: Path) -> tuple[Message, Path]:
    """The state, and the caffemodel that it names."""
    saved = read_binary_message(path, "SolverState")
    if saved.iter < 0 or not (isinstance(saved.learned_net, str) and saved.learned_net and saved.history):
        raise Macc9Error(f"{path}: expected a whole SolverState, found a damaged or different file")
    # One that was moved with its caffemodel must not take a namesake from where it was made.
    twin = path.with_suffix(".caffemodel")
    if twin.name == Path(saved.learned_net).name and twin.is_file():
        return saved, twin
    return saved, find_named(saved.learned_net, path, "the caffemodel")


def restore_history(trainer: Trainer, definition: Definition, saved: Message) -> None:
    owners, rule = [group[0] for group in sharing_groups(definition.blobs)], trainer.recipe.rule
    if len(saved.history) != rule.histories * len(owners):
        raise Macc9Error(
            f"expected {rule.histories * len(owners)} history blobs for {rule.name} on this net, "
            f"found {len(saved.history)}"
        )
    for index, message in enumerate(saved.history):
        row, owner = index // len(owners), owners[index % len(owners)]
        with errors_at(f"history of layer {shorten(owner.layer, 80)}"):
            values = owner.from_caffe(owner.fit(blob_values(message)))
        trainer.state.history[owner.tensor, owner.path][row] = values.ravel()
    trainer.state.updates, trainer.state.seen = saved.iter, saved.iter * trainer.recipe.batch
