"""Protobuf classes for Caffe's messages, built from schema.txt, so that nobody needs protoc."""

import re
from importlib.resources import files
from types import SimpleNamespace
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Message = Any
Field = descriptor_pb2.FieldDescriptorProto

ENTRY = re.compile(r"^(message|enum) (\w+):\n((?: .*\n)+)", re.MULTILINE)
FIELD = re.compile(r"(\d+) (\w+) (\w+)(\[p?\])?(?: = ([^,\s]+))?")
ENUM_VALUE = re.compile(r"(\w+) (\d+)")


def _add_fields(message: Message, body: str, kinds: dict[str, str]) -> None:
    for number, name, type_name, repeated, default in FIELD.findall(body):
        label = Field.LABEL_REPEATED if repeated else Field.LABEL_OPTIONAL
        field = message.field.add(name=name, number=int(number), label=label)
        kind = kinds.get(type_name, type_name)
        field.type = Field.Type.Value(f"TYPE_{kind.upper()}")
        if type_name in kinds:
            field.type_name = f".caffe.{type_name}" + (".Value" if kind == "enum" else "")
        if repeated == "[p]":
            field.options.packed = True
        if default:
            field.default_value = default


def _build() -> SimpleNamespace:
    entries = ENTRY.findall(files(__package__).joinpath("schema.txt").read_text(encoding="utf-8"))
    kinds = {name: kind for kind, name, _ in entries}
    file = descriptor_pb2.FileDescriptorProto(name="caffe.proto", package="caffe")
    for kind, name, body in entries:
        message = file.message_type.add(name=name)
        if kind == "message":
            _add_fields(message, body, kinds)
            continue
        # Each enum sits in a message of its own, since names such as MAX occur in several.
        enum = message.enum_type.add(name="Value")
        for value, number in ENUM_VALUE.findall(body):
            enum.value.add(name=value, number=int(number))
    # A private pool cannot clash with a caffe_pb2 that the user has imported.
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    described = pool.FindFileByName(file.name).message_types_by_name
    return SimpleNamespace(**{name: message_factory.GetMessageClass(described[name]) for name in kinds})


messages = _build()


def enum_name(message: Message, field: str) -> str:
    return message.DESCRIPTOR.fields_by_name[field].enum_type.values_by_number[getattr(message, field)].name


def given(message: Message, field: str) -> Any:
    """A field's value, or None if the file leaves it out."""
    return getattr(message, field) if message.HasField(field) else None
