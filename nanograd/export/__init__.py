"""Turn a trained model into a standard ONNX file that runs without its code."""

from nanograd.export.model import InferenceModel, load
from nanograd.export.record import ExportError
from nanograd.export.tracing import trace

__all__ = ["ExportError", "InferenceModel", "load", "trace"]
