"""Protobuf classes for Caffe's messages. caffe.desc is caffe.proto, compiled by ``make proto``."""

from importlib.resources import files
from types import SimpleNamespace
from typing import Any

from google.protobuf import descriptor_pb2, message_factory

Message = Any

_COMPILED = descriptor_pb2.FileDescriptorSet.FromString(
    files(__package__).joinpath("caffe.desc").read_bytes()
)
# These classes have a pool of their own, so they cannot clash with a caffe_pb2 that the user has imported.
_CLASSES = message_factory.GetMessages(_COMPILED.file)
messages = SimpleNamespace(**{name.removeprefix("caffe."): kind for name, kind in _CLASSES.items()})


def enum_name(message: Message, field: str) -> str:
    return message.DESCRIPTOR.fields_by_name[field].enum_type.values_by_number[getattr(message, field)].name


def given(message: Message, field: str) -> Any:
    """A field's value, or None if the file leaves it out."""
    return getattr(message, field) if message.HasField(field) else None
