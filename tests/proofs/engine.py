"""The handshakes between the engine's buffers."""

import re
from functools import partial

from macc9.hw.circuits.engine.layouts import tag_layout
from macc9.hw.spec.command import command_layout, pack
from macc9.hw.spec.units import Unit

from .designs import ALL_UNITS, BUILDS
from .proof import Bug
from .temporal import ForAllTime, properties

_DATA_ONLY = re.compile(r"_(ram_\d+x\d+|pe|pe_pair|float_\w+|finisher|max_of_nine|carrying_pool)$")


def _age(tag):
    return tag.startswith("pe_"), int(tag.rpartition("_d")[2])


def _tags(config, source):
    """For the tags from the window generator to the result buffer: a function that joins one bit of each."""
    *delayed, _ = sorted(
        re.findall(r"^  reg \[\d+:0\] (\w*tag_d\d+) ", source.module("array"), re.MULTILINE), key=_age
    )
    tags = ["window.tag", *(f"array.{name}" for name in delayed), "results.tag_d1"]
    layout = tag_layout(config)
    places = {name: field.offset for name, field in layout}
    places |= {name: places["role"] + field.offset for name, field in layout["role"].shape}
    return len(tags), lambda name: "{" + ", ".join(f"{tag}[{places[name]}]" for tag in tags[::-1]) + "}"


def _shares_input(config):
    if not config.keeps_input:
        return "0"
    flags = [
        f"{part}.jobs_payload_{flag}_input" for part in ("lines", "passes") for flag in ("keep", "reuse")
    ]
    return " || ".join(f"{flag.split('.')[0]}.jobs_valid && {flag}" for flag in flags)


def _stimulus(config):
    """Any job will do that keeps the parts busy together, and fills the output queue."""
    fields = dict.fromkeys(("pointwise", "channels", "passes", "input_beats"), 1)
    pixels = config.shortest_pass(weights=True) + 4 * config.filters + 8
    if Unit.TABLE in config.units:
        fields["tables"] = config.filters
        pixels += config.filters * config.table_beats
    fields |= {"filters": config.filters, "pixels": pixels, "output_beats": 48}
    offers = dict.fromkeys(("jobs_valid", "i_valid", "weights_valid"), 1)
    return offers | {"jobs_payload": pack(command_layout(config), fields)}


def _depth(source, path):
    return 1 + int(
        re.search(r"\breg .* (?:storage|words) \[(\d+):0\];", source.module(path), re.MULTILINE)[1]
    )


def _properties(config, source):
    stages, bits = _tags(config, source)
    late = "_d1" * (config.ways > 1)
    queues = [name for name in source.instances(source.top) if name.endswith("_jobs")]
    macros = {
        "TILE": config.tile,
        "FILTERS": config.filters,
        "QUEUES_HAVE_ROOM": " && ".join(f"{name}.w_rdy" for name in queues),
        "QUEUE_LEVELS": " && ".join(f"{name}.inner_level <= {_depth(source, name)}" for name in queues),
        "SHARES_INPUT": _shares_input(config),
        "LINE_ENABLES": f"lines.write_enables{late}",
        "LINE_ADDRESS": f"lines.write_address{late}",
        "ARRIVING": "lines.set_arrived" if config.keeps_input else "0",
        "ONE_SET_A_HALF": "lines.shares_half == lines.depthwise",
        "ASKS_FOR_WEIGHTS": f"{bits('first_pixel')} & ~{bits('pool')}",
        "STAGES": stages,
        "IS_RESULT": f"{bits('valid')} & {bits('ends_job')}",
        "IS_LAST": bits("last_pixel"),
        "RESULT_ENABLES": "{" + ", ".join(f"results.writes_{n}" for n in range(config.finishers)) + "}",
        "OUTPUT_DEPTH": _depth(source, "drain.queue"),
    }
    parts = ["passes", "lines", "weights", "results", "drain"]
    if Unit.TABLE in config.units:
        parts.append("tables")
        macros["TABLE_DEPTH"] = _depth(source, "drain.lookup.queue.ram")
    return {"": re.sub(r"`(\w+)", lambda found: str(macros.get(found[1], found[0])), properties(*parts))}


def _data_only(source):
    """A path to each module that only stores or computes values. No handshake may depend on them."""
    paths, cuts = [""], {}
    for path in paths:
        for name, module in source.instances(source.module_at(path)).items():
            if _DATA_ONLY.search(module):
                cuts[module] = f"{path}.{name}"
            else:
                paths.append(f"{path}.{name}")
    return cuts.values()


def _buffers(build, *bugs):
    design = BUILDS[build]
    return ForAllTime(
        name=f"engine buffers of {build}",
        design=build,
        path="engine" * (design.top == "accelerator"),
        properties=partial(_properties, design.engine),
        cuts=_data_only,
        stimulus=_stimulus(design.engine),
        depth=2,
        bugs=bugs,
    )


PROOFS = [
    _buffers(
        "ecp5-85f",
        Bug("lines_in_use_are_not_written", "half <= half ^ releases", "half <= half", "window"),
        Bug("claimed_weights_stand", "if (swap) begin occupied", "if (claim) begin occupied", "weights"),
    ),
    _buffers(
        "zynq-7020",
        Bug("no_beat_is_lost", "has_room <= queue__level <", "has_room <= queue__level / 2 <", "drain"),
    ),
    _buffers(ALL_UNITS, Bug("whole_tables_are_not_written", "room = |free", "room = 1", "drain.lookup")),
    _buffers(
        "float32",
        Bug("results_have_room_when_claimed", "ready = free_halves != 2'd0", "ready = 1", "results"),
    ),
]
