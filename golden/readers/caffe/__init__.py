"""Caffe's files, read into a network. Importing this package imports protobuf."""

from .binary import (
    blob_message,
    blob_values,
    read_binary_message,
    read_caffemodel,
    read_mean,
    write_caffemodel,
)
from .blobs import Blob
from .definition import Definition, Loss
from .label_map import read_label_map
from .reader import read_caffe, read_training_net
from .schema import enum_name, messages
from .text import TextFile, read_text_message

__all__ = [
    "Blob",
    "Definition",
    "Loss",
    "TextFile",
    "blob_message",
    "blob_values",
    "enum_name",
    "messages",
    "read_binary_message",
    "read_caffe",
    "read_caffemodel",
    "read_label_map",
    "read_mean",
    "read_text_message",
    "read_training_net",
    "write_caffemodel",
]
