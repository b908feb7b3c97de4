"""Tensors, ops and automatic differentiation. Every name here is also ``ng.name``.

Read ``tensor.py``, ``op.py``, ``walk.py`` and ``storage.py`` first: they are the whole engine.
"""

from typing import TYPE_CHECKING

from nanograd.autograd.compiled import loader  # first, as it chooses how the engine is imported

# isort: split
from nanograd.autograd.backward import *
from nanograd.autograd.checking.anomaly import *
from nanograd.autograd.checking.closeness import *
from nanograd.autograd.checking.gradcheck import *
from nanograd.autograd.creation.constants import *
from nanograd.autograd.creation.convert import *
from nanograd.autograd.creation.devices import *
from nanograd.autograd.creation.dtypes import *
from nanograd.autograd.creation.random import *
from nanograd.autograd.distributions import Categorical, Normal
from nanograd.autograd.function import *
from nanograd.autograd.jacobians import *
from nanograd.autograd.methods import (  # these give Tensor its methods
    brackets,
    draws,
    gradient,
    in_place,
    indexed_writes,
    numpy_calls,
    operators,
    protocols,
)
from nanograd.autograd.methods.aliases import *
from nanograd.autograd.methods.conventions.dlpack import *
from nanograd.autograd.methods.conventions.printing import *
from nanograd.autograd.methods.protocols import is_floating_point, numel
from nanograd.autograd.modes import *
from nanograd.autograd.op import *
from nanograd.autograd.ops.linalg import least_squares, norms  # for their methods
from nanograd.autograd.ops.linalg.contractions import *
from nanograd.autograd.ops.linalg.distances import *
from nanograd.autograd.ops.math.arithmetic import *
from nanograd.autograd.ops.math.choice import *
from nanograd.autograd.ops.math.compare import *
from nanograd.autograd.ops.math.elementary import *
from nanograd.autograd.ops.math.order import *
from nanograd.autograd.ops.math.probability import *
from nanograd.autograd.ops.math.products import *
from nanograd.autograd.ops.math.reduce import *
from nanograd.autograd.ops.math.running import *
from nanograd.autograd.ops.math.special import *
from nanograd.autograd.ops.math.statistics import *
from nanograd.autograd.ops.math.trigonometry import *
from nanograd.autograd.ops.nn.activation import *
from nanograd.autograd.ops.nn.attention import *
from nanograd.autograd.ops.nn.batch_norm import *
from nanograd.autograd.ops.nn.composed_activations import *
from nanograd.autograd.ops.nn.dense import *
from nanograd.autograd.ops.nn.dropout import *
from nanograd.autograd.ops.nn.embedding import *
from nanograd.autograd.ops.nn.image.adaptive_pool import *
from nanograd.autograd.ops.nn.image.conv import *
from nanograd.autograd.ops.nn.image.interpolate import *
from nanograd.autograd.ops.nn.image.pixel_shuffle import *
from nanograd.autograd.ops.nn.image.pool import *
from nanograd.autograd.ops.nn.image.unpool import *
from nanograd.autograd.ops.nn.image.volume import *
from nanograd.autograd.ops.nn.image.warp import *
from nanograd.autograd.ops.nn.image.windows import *
from nanograd.autograd.ops.nn.instance_norm import *
from nanograd.autograd.ops.nn.layer_norm import *
from nanograd.autograd.ops.nn.loss.cross_entropy import *
from nanograd.autograd.ops.nn.loss.likelihood import *
from nanograd.autograd.ops.nn.loss.margin import *
from nanograd.autograd.ops.nn.loss.pairwise import *
from nanograd.autograd.ops.nn.softmax import *
from nanograd.autograd.ops.shape.arranging import *
from nanograd.autograd.ops.shape.diagonals import *
from nanograd.autograd.ops.shape.gather import *
from nanograd.autograd.ops.shape.indexing import *
from nanograd.autograd.ops.shape.join import *
from nanograd.autograd.ops.shape.padding import *
from nanograd.autograd.ops.shape.parts import *
from nanograd.autograd.ops.shape.rearrange import *
from nanograd.autograd.ops.shape.searching import *
from nanograd.autograd.tensor import *
from nanograd.errors import *
from nanograd.errors import missing_name as _missing_name
from nanograd.kernels import get_num_threads, set_num_threads

# isort: split
# `tensor` is both a function and a file in this package. The name means the function.
from nanograd.autograd.creation.convert import tensor
from nanograd.autograd.methods.conventions import (
    attributes,
    graph_nodes,
    keywords,
    lacking,
    sparse_layout,
)

keywords.respell_methods()  # last, when every method is there

if not TYPE_CHECKING:
    import inspect as _inspect

    __all__ = [
        name
        for name, value in list(globals().items())
        if not name.startswith(("_", "TYPE")) and not _inspect.ismodule(value)
    ]
    _RENAMED = {
        "Variable": "Use the tensor itself. To track it, call .requires_grad_().",
        "functional": "ng.jacobian, ng.hessian, ng.vjp and ng.jvp are at the top.",
    }

    def __getattr__(name):
        _missing_name(__name__, name, _RENAMED, __all__)
