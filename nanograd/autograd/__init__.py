"""Tensors, ops and automatic differentiation. Every name here is also ``ng.name``.

Read ``tensor.py``, ``op.py`` and ``walk.py`` first: they are the whole engine.
"""

from typing import TYPE_CHECKING

from nanograd.autograd import interop, operators, writes  # these give Tensor its methods
from nanograd.autograd.anomaly import *
from nanograd.autograd.backward import *
from nanograd.autograd.convert import *
from nanograd.autograd.creation import *
from nanograd.autograd.devices import *
from nanograd.autograd.distributions import *
from nanograd.autograd.dtypes import *
from nanograd.autograd.errors import *
from nanograd.autograd.gradcheck import *
from nanograd.autograd.interop import is_floating_point, numel
from nanograd.autograd.modes import *
from nanograd.autograd.op import *
from nanograd.autograd.ops.activation import *
from nanograd.autograd.ops.arithmetic import *
from nanograd.autograd.ops.attention import *
from nanograd.autograd.ops.batch_norm import *
from nanograd.autograd.ops.choice import *
from nanograd.autograd.ops.compare import *
from nanograd.autograd.ops.composed import *
from nanograd.autograd.ops.conv import *
from nanograd.autograd.ops.cross_entropy import *
from nanograd.autograd.ops.dense import *
from nanograd.autograd.ops.elementary import *
from nanograd.autograd.ops.embedding import *
from nanograd.autograd.ops.gather import *
from nanograd.autograd.ops.indexing import *
from nanograd.autograd.ops.interpolate import *
from nanograd.autograd.ops.join import *
from nanograd.autograd.ops.layer_norm import *
from nanograd.autograd.ops.linalg import *
from nanograd.autograd.ops.loss import *
from nanograd.autograd.ops.order import *
from nanograd.autograd.ops.pool import *
from nanograd.autograd.ops.reduce import *
from nanograd.autograd.ops.shape import *
from nanograd.autograd.ops.softmax import *
from nanograd.autograd.random import *
from nanograd.autograd.renamed import refuse as _refuse
from nanograd.autograd.tensor import *
from nanograd.kernels import get_num_threads, set_num_threads

# isort: split
# `tensor` is both a function and a file in this package. The name means the function.
from nanograd.autograd.convert import tensor

if not TYPE_CHECKING:
    import inspect as _inspect

    __all__ = [
        name
        for name, value in list(globals().items())
        if not name.startswith(("_", "TYPE")) and not _inspect.ismodule(value)
    ]
    _RENAMED = {
        "Function": "Subclass ng.Op, and write forward(self, x) and backward(self, grad, x).",
        "Variable": "Use the tensor itself. To track it, call .requires_grad_().",
        "functional": "Build a Jacobian or Hessian row by row with ng.grad.",
    }

    def __getattr__(name):
        _refuse(__name__, name, _RENAMED, __all__)
