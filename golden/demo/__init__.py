"""The built-in detector of shapes, and scenes for it."""

from pathlib import Path

from ..errors import warn
from ..files import StrPath, atomic_path
from .scenes import draw_scene

__all__ = ["write_files"]

FILES = ("shapes.cfg", "shapes.weights", "shapes.names", "scene.png")
SCENE_SIDE = 192


def write_files(folder: StrPath, scenes: int = 32, seed: int = 0) -> None:
    """Copy the detector and its sample scene into ``folder``, and draw labelled ``scenes/`` there.

    A ``seed`` always gives the same scenes. The detector was trained on those of seed 1 alone.
    A file of the detector that is there already is kept, since the user may have edited it.
    """
    for name in FILES:
        original, copy = Path(__file__).with_name(name).read_bytes(), Path(folder, name)
        if not copy.is_file():
            with atomic_path(copy) as scratch:
                scratch.write_bytes(original)
        elif copy.read_bytes() != original:
            warn(f"{copy} was changed, so it is kept. Delete it to get the built-in one again")
    for number in range(scenes):
        picture, boxes = draw_scene(seed, number, SCENE_SIDE)
        path = Path(folder, "scenes", f"{number:04d}.png")
        rows = (
            f"{label:.0f} {x:.5f} {y:.5f} {width:.5f} {height:.5f}\n" for label, x, y, width, height in boxes
        )
        with atomic_path(path.with_suffix(".txt")) as scratch:
            scratch.write_text("".join(rows))
        with atomic_path(path) as scratch:
            picture.save(scratch, compress_level=1)
