"""Reading ONNX models: float, QDQ, QOperator and QONNX. See docs/onnx.md."""

from .reader import read_onnx

__all__ = ["read_onnx"]
