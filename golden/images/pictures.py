"""Picture files as bytes, with the conversions that Darknet's decoder makes."""

import warnings
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from ..errors import Macc9Error
from ..files import StrPath
from ..network import Array

MAX_PIXELS = 80_000_000
FORMATS = ("PNG", "JPEG", "BMP", "PPM", "GIF", "TIFF", "WEBP", "TGA")
GREY_WEIGHTS = np.array([77, 150, 29], np.uint16)

_TURN_BACK = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def _rgba(picture: Image.Image, path: StrPath) -> Array:
    if picture.mode == "F" or (picture.format, picture.mode) == ("TIFF", "I"):
        raise Macc9Error(
            f"{path}: this picture holds {'floats' if picture.mode == 'F' else 'signed or 32-bit integers'}, "
            "whose range is not known. Save it with 8 or 16 unsigned bits, or as a .npy tensor"
        )
    # Pillow turns a TIFF by its orientation tag as it loads, and no other kind of picture.
    if picture.format == "TIFF" and (turn := picture.getexif().get(ExifTags.Base.Orientation)) in _TURN_BACK:
        picture = picture.transpose(_TURN_BACK[turn])
    if picture.mode.startswith("I"):
        # Pillow would clip 16-bit grey at 255; Darknet keeps the high byte.
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    return np.asarray(picture.convert("RGBA"))


def read_picture(path: StrPath, channels: int = 3) -> Array:
    """The picture as (channels, rows, columns) bytes: grey, RGB or RGBA. EXIF rotation is not applied."""
    if channels not in (1, 3, 4):
        raise Macc9Error(f"{path}: a picture cannot fill an input of {channels} channels. Give a .npy tensor")
    with Path(path).open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        try:
            picture = Image.open(file, formats=FORMATS)
            if picture.width * picture.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            pixels = _rgba(picture, path)
        except UnidentifiedImageError:
            expected = f"a picture ({', '.join(FORMATS)}) or a .npy tensor"
            raise Macc9Error(f"{path} is not a file that can be an input. Give {expected}") from None
        except Image.DecompressionBombError:
            raise Macc9Error(f"{path} is too large. Resize it to at most {MAX_PIXELS:,} pixels") from None
        except (OSError, SyntaxError, ValueError) as error:
            raise Macc9Error(f"{path}: this picture is damaged ({error}). Copy or save it again") from None
    if channels == 1:
        return (pixels[..., :3] @ GREY_WEIGHTS >> 8).astype(np.uint8)[None]
    return pixels[..., :channels].transpose(2, 0, 1)
