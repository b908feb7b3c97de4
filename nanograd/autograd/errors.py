"""The errors that nanograd raises. Each message gives the values, the cause and the repair."""

__all__ = ["DTypeError", "GraphError", "NanogradError", "RangeError", "ShapeError"]


class NanogradError(Exception):
    """The base class. An error that passes through layers learns which one it came from."""

    layer: object = None  #: The innermost layer that was running, if any.
    where = ""  #: That layer in words, with its path in the model.

    def __str__(self) -> str:
        return super().__str__() + (f"\nIn {self.where}." if self.where else "")


class ShapeError(NanogradError, ValueError):
    """Shapes or dimensions do not fit the operation."""


class DTypeError(NanogradError, TypeError):
    """The data is of a type that the operation cannot take."""


class RangeError(NanogradError, IndexError, ValueError):
    """An index, label, probability or setting lies outside its range."""


class GraphError(NanogradError, RuntimeError):
    """The computation graph cannot give the gradient, or a write would be lost."""
