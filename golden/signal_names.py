"""What the name of a port or a signal says about it."""

import re
from dataclasses import dataclass
from functools import cache

# Where a name has the words of two roles, as `data_valid` has, the earlier role wins.
_ROLES = {
    "clock_enable": "aclken clken clkena",
    "reset": " ".join(
        name
        for word in ("rst", "reset")
        for name in (f"n{word}", *(f"{a}{word}{b}" for a in ("", *"ashp") for b in ("", *"nb")))
    ),
    "clock": "clk clock ck aclk hclk pclk mclk fclk sclk sysclk pixclk coreclk",
    "valid": "valid vld val dv de stb strobe dval",
    "ready": "ready rdy ack",
    "last": "last eof eol eop",
    "first": "user sof sop first",
    "keep": "keep strb",
    "route": "tid dest",
    "start": "start go begin trigger run",
    "done": "done finish finished complete",
    "busy": "busy",
    "idle": "idle",
    "address": "addr address adr",
    "write": "we wen wren wea",
    "enable": "en ena enable ce re ren rden req",
    "data": "data dat din dout pixel pixels pix pxl px payload bits result sample d q",
}
_ROLE_OF = {word: role for role, words in _ROLES.items() for word in words.split()}
_LONG_WORDS = "|".join(word for word in _ROLE_OF if len(word) > 2)
_GLUED = re.compile(rf"(t|i|o|in|out|s|m|w|wr|r|rd|din|dout|data|pix|pixel)?({_LONG_WORDS})(i|o|in|out)?")
_SAME = {
    "i": "in",
    "input": "in",
    "o": "out",
    "output": "out",
    "din": "in",
    "dout": "out",
    "write": "wr",
    "read": "rd",
}
_GLUED_PREFIXES = {"t": "", "w": "wr", "r": "rd"}
_DIRECTIONS = {"in", "out"}
_DEBUG_WORDS = {"debug", "dbg", "status", "stat"}
_SETUP_WORDS = {
    *("w", "wt", "wgt", "weight", "weights", "coef", "coeff", "coefs", "coeffs", "kernel", "k", "filter"),
    *("bias", "biases", "cfg", "config", "reg", "regs", "csr", "param", "params"),
    *_DEBUG_WORDS,
}
_COLOURS = {"r": 0, "red": 0, "g": 1, "green": 1, "b": 2, "blue": 2}


@dataclass(frozen=True)
class Name:
    """``stem`` has the ``words`` that do not give the ``role``."""

    words: tuple[str, ...]
    role: str | None
    stem: frozenset[str]

    @property
    def is_active_low(self) -> bool:
        return any(
            word in ("n", "ni", "b", "l", "bar")
            or (_ROLE_OF.get(word) == "reset" and bool(re.search("^n|[nb]$", word)))
            for word in self.words
        )

    @property
    def is_setup(self) -> bool:
        """Whether it is about weights, registers or debugging, and not about the frame."""
        return bool(self.stem & _SETUP_WORDS)

    @property
    def is_debug(self) -> bool:
        return bool(self.stem & _DEBUG_WORDS)

    @property
    def family(self) -> tuple[str, ...]:
        """The same for ``out_0`` and ``out_1``, or for ``pixel_r`` and ``pixel_g``."""
        return tuple("#" if word.isdigit() or word in _COLOURS else word for word in self.words)

    @property
    def place_in_family(self) -> tuple[int, ...]:
        return tuple(int(word) if word.isdigit() else _COLOURS.get(word, 0) for word in self.words)

    def belongs_with(self, other: "Name", *, from_the_start: bool) -> bool:
        """Whether only their roles and numbers differ."""
        is_same = all(word.isdigit() for word in self.stem - other.stem) and other.stem <= self.stem
        return is_same and (not from_the_start or self.words[:1] == other.words[:1])

    def likeness(self, other: "Name") -> float:
        """``in`` and ``out`` count little: ``ready_out`` often belongs with ``valid_in``."""
        shared, apart = self.stem & other.stem, self.stem ^ other.stem
        return 2 * len(shared - _DIRECTIONS) + len(shared & _DIRECTIONS) - len(apart - _DIRECTIONS) / 2


@cache
def parse_name(text: str) -> Name:
    words: list[str] = []
    text = re.sub(r"(?<=[A-Z]{2})n(?![a-z])", "_n", text)
    for word in map(str.lower, re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", text)):
        if word not in _ROLE_OF and (found := _GLUED.fullmatch(word)):
            words += filter(None, (_GLUED_PREFIXES.get(found[1], found[1]), found[2], found[3]))
        else:
            words.append(word)
    roles = {_ROLE_OF[word] for word in words if word in _ROLE_OF}
    role = next((role for role in _ROLES if role in roles), None)
    stem = {_SAME.get(word, word) for word in words if _ROLE_OF.get(word, "") != role or word in _SAME}
    if role == "clock" and "enable" in roles:
        role = "clock_enable"
    elif role in ("enable", None) and "wr" in stem:
        role = "write"
    elif role is None and "rd" in stem:
        role = "enable"
    elif role in ("start", "done") and stem & {"frame", "line", "row"}:
        role = "first" if role == "start" else "frame_done"
    if role == "write":
        stem.add("wr")
    return Name(tuple(words), role, frozenset(stem))
