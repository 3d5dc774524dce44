"""What the reader of one layer type may look at, and how it declares its parameter blobs."""

from dataclasses import dataclass, field

from ...errors import Macc9Error
from ...layers import Order
from ...network import Array, Shape, format_shape, placeholder
from ...network.builder import check_size
from .blobs import Blob
from .schema import Message, messages

STATISTICS = ("mean", "variance", "factor")


@dataclass
class Context:
    """``layer`` is the ``LayerParameter``, ``shapes`` are its bottoms', and ``tensors`` name its tops."""

    layer: Message
    shapes: tuple[Shape, ...]
    tensors: tuple[str, ...]
    training: bool
    order: Order
    blobs: list[Blob] = field(default_factory=list)

    @property
    def shape(self) -> Shape:
        return self.shapes[0]

    def axis(self, axis: int, name: str = "axis") -> int:
        """An axis of the first bottom, where negative ones count from the end."""
        if not -len(self.shape) <= axis < len(self.shape):
            raise Macc9Error(f"expected an {name} that {format_shape(self.shape)} has, found {axis}")
        return axis % len(self.shape)

    def parameter(
        self,
        path: str,
        shape: Shape,
        filler: Message | None = None,
        default: float = 0.0,
        *,
        own_shape: Shape | None = None,
        transposed: bool = False,
    ) -> Array:
        """Declare the layer's next blob, and give its placeholder. With no ``filler`` it is ``default``."""
        check_size(path, shape)
        index, specs = len(self.blobs), self.layer.param
        spec = specs[index] if index < len(specs) else messages.ParamSpec()
        measured = path in STATISTICS
        blob = Blob(
            layer=self.layer.name,
            index=index,
            tensor=self.tensors[0],
            path=path,
            shape=shape,
            own_shape=own_shape or shape,
            transposed=transposed,
            filler=messages.FillerParameter(value=0 if measured else default) if filler is None else filler,
            lr_mult=0.0 if measured else spec.lr_mult,
            decay_mult=spec.decay_mult,
            shared_name=spec.name,
        )
        self.blobs.append(blob)
        return placeholder(blob.own_shape, default)
