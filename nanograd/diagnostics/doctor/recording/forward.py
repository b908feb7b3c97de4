"""The forward half of the recorder: a note on each op, and a name for each parameter.

Notes hang on the graph's own nodes, so a pass that is never differentiated leaves nothing behind.
"""

from __future__ import annotations

import itertools
import sys
import threading
import weakref
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nanograd.autograd.checking.record import NOWHERE, here, user_frame
from nanograd.autograd.creation.dtypes import Array
from nanograd.autograd.methods.aliases import Detach, memory_of
from nanograd.autograd.modes import state
from nanograd.autograd.observer import Observer
from nanograd.autograd.op import Op
from nanograd.autograd.ops.shape.indexing import INPUT, GetItem
from nanograd.autograd.ops.shape.rearrange import Clone, Permute, Reshape
from nanograd.autograd.tensor import Tensor, snapshot, unwrap
from nanograd.autograd.walk import ops_behind
from nanograd.diagnostics.doctor.recording.evaluation import EvaluationRecorder
from nanograd.diagnostics.doctor.recording.history import Leaf, Model, Site, Step
from nanograd.diagnostics.doctor.recording.program import Derived, comes_from_graph
from nanograd.diagnostics.sources import layer_names, named_tensors
from nanograd.layer.core.layer import Layer, given_name, in_training
from nanograd.layer.core.parameter import Parameter

LONGEST_DERIVATION = 4  # untracked ops in a row; a running total would go on for ever
CLOSE_CALLS = 32
MOST_REMEMBERED = 256  # tensors in one round, which in an evaluation loop never ends
_SPOTS = np.arange(61) * 0.618034 % 1  # evenly spaced ones might all lie on an image's border
_serial = itertools.count()


class Origin(NamedTuple):
    """How an untracked tensor came about."""

    step: Step | None
    length: int
    site: Site | None  # the model whose output it was computed from

    def __reduce__(self) -> tuple[Any, ...]:
        """It hangs on a tensor, and must not go into a file with it. Any loader takes this."""
        return OrderedDict, ()


class _Calls(threading.local):
    """The layers that are running in one thread."""

    def __init__(self) -> None:
        self.layers: list[Layer] = []
        self.site: Site | None = None  # where the outermost was called


class ForwardRecorder(Observer):
    def __init__(self) -> None:
        self.key = f"_note{next(_serial)}"  # two recorders can listen at once
        self.leaves: dict[int, Leaf] = {}
        self.models: dict[int, Model] = {}
        self.round = 0  # the number of backward passes so far
        self.calls = _Calls()
        self.evaluations = EvaluationRecorder(self.key, self.leaves)
        self.fed_back = False  # whether a trained model's output has entered this round's graph
        self.searches = 0
        self.copies: dict[Tensor, Array] = {}  # taken in this round, and not written to since
        self.noted: dict[int, list[weakref.ref[Tensor]]] = {}  # those with an Origin, by memory

    def leaf(self, tensor: Tensor) -> Leaf:
        leaf = self.leaves.get(id(tensor))
        if leaf is None:
            leaf = Leaf(weakref.ref(tensor), tensor.shape, isinstance(tensor, Parameter))
            self.adopt(leaf, tensor)
        return leaf

    def adopt(self, leaf: Leaf, tensor: Tensor) -> None:
        leaves, key = self.leaves, id(tensor)
        if (former := leaf.tensor()) is not None:
            leaves.pop(id(former), None)
        leaves[key], leaf.tensor = leaf, weakref.ref(tensor, lambda _: leaves.pop(key, None))

    def meet(self, layer: Layer) -> Model:
        """Name a model, its layers and its parameters. A part of a known model keeps its names."""
        models, key = self.models, id(layer)
        named = list(layer.named_modules())
        known = [model.layer() for model in list(models.values()) if key in model.names]
        others = [x for x in _globals().values() if isinstance(x, Layer) and x is not layer]
        for whole in [*known, *others]:
            if whole is not None and _is_part(layer, whole):
                models[key] = models.get(id(whole)) or self.meet(whole)
                weakref.finalize(layer, models.pop, key, None)
                return models[key]
        title = given_name(layer) or _variable_name(layer) or type(layer).__name__
        if title == type(layer).__name__ and len(named) == 1:
            title += f"({layer.extra_repr()})"
        names = {id(each): name for (_, each), name in zip(named, layer_names(named), strict=True)}
        rivalled = any(type(x) is type(layer) and not _is_part(x, layer) for x in others)
        prefix = f"{title}." if rivalled and _variable_name(layer) else ""

        def own(name: str) -> str:  # beside another Sequential, "0.weight" does not say whose it is
            return prefix + name if name[:1].isdigit() else name

        names = {part: own(name) for part, name in names.items()}
        model = Model(weakref.ref(layer, lambda _: models.pop(key, None)), title, names)
        parts = {models.pop(part, None) for part in names}  # called before the whole was
        names[key], models[key] = title, model
        for name, owner, parameter in named_tensors(layer):
            leaf = self.leaf(parameter)
            if leaf.model is None or (leaf.model in parts and not leaf.updates):
                leaf.model, leaf.name, leaf.layer = model, own(name), own(owner)
                if "." not in name:
                    leaf.name, leaf.layer = f"{title}.{name}", title
        return model

    def layer_entered(self, layer: Layer, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        calls = self.calls
        calls.layers.append(layer)
        if len(calls.layers) > 1:
            return
        model, place = self.models.get(id(layer)) or self.meet(layer), here()
        training = in_training(layer)
        key = place, training, state.grad_enabled, id(layer)
        site = calls.site = model.sites.get(key)
        if site is None:
            site = calls.site = model.sites[key] = Site(model, place, training)
        self.count_call(site, args)

    def count_call(self, site: Site, args: tuple[Any, ...]) -> None:
        site.calls += 1
        site.late_calls += site.model.trained
        if args and not site.feeds_loss:
            sample = _fingerprint(args[0])
            repeated = sample is not None and sample == site.last_input
            if site.last_round != self.round:
                site.rounds, site.repeats = site.rounds + (not repeated), 0
            elif repeated:
                site.repeats += 1
                site.resampled |= site.repeats > 1
            site.last_round, site.last_input = self.round, sample

    def mode_read(self, layer: Layer) -> None:
        site = self.calls.site
        if site and site.sensitive is None and in_training(layer) == site.training:
            site.sensitive = site.model.names.get(id(layer), site.model.name)

    def layer_left(self, layer: Layer, output: Any) -> None:
        calls = self.calls
        if calls.layers:  # empty if watching began inside a layer
            calls.layers.pop()
        if calls.layers:
            return
        site, calls.site = calls.site, None
        if site and site.model.trained:
            for each in output if isinstance(output, (tuple, list)) else (output,):
                if isinstance(each, Tensor):
                    if not each.requires_grad:
                        self._note_origin(each, Origin(None, 0, site))
                    if not (each.requires_grad and site.feeds_loss):
                        self.evaluations.keep(each)

    def batch_loaded(self, batch: Any, shuffled: bool) -> None:
        self.note_batch((batch, shuffled))

    def note_batch(self, loaded: tuple[Any, bool]) -> None:
        self.evaluations.batch_loaded(*loaded)

    def follows(self, tensor: Tensor) -> bool:
        return self.evaluations.follows(tensor)

    def op_ran(self, op: Op, inputs: Sequence[Tensor], output: Tensor) -> None:
        if output.grad_fn is not op:
            if step := self.evaluations.op_ran(op, inputs, output):
                self._place_in_model(step)
            return self._note_untracked(op, inputs, output)
        key, site, operands = self.key, self.calls.site, []
        for x in inputs:
            if (node := x.grad_fn) is not None:
                operands.append(node.__dict__.get(key))
            elif x.requires_grad:
                operands.append(self.used(x))
            else:
                operands.append(self._constant(x))
        # Walking the stack is the costly part, and a model's lines are known after a few calls.
        place = site.place if site and site.calls > CLOSE_CALLS else here()
        step = op.__dict__[key] = Step(op, operands, unwrap(output).shape, place)
        self._place_in_model(step)

    def _place_in_model(self, step: Step) -> None:
        if site := self.calls.site:
            step.site, step.layer = site, site.model.names.get(id(self.calls.layers[-1]))

    def _constant(self, x: Tensor) -> Array | Derived:
        origin = vars(x).get(self.key)
        if not origin:
            return self._values(x)
        if origin.site:
            origin.site.feeds_loss = self.fed_back = True
        return self._values(x) if origin.step is None else Derived(origin.step, self._values(x))

    def _values(self, x: Tensor) -> Array:
        """A snapshot, and the same one for each use, since a batch is known by its identity."""
        if x in self.copies:
            return self.copies[x]
        if (values := snapshot(x)) is not unwrap(x):
            if len(self.copies) >= MOST_REMEMBERED:
                self.copies.clear()
            self.copies[x] = values
        return values

    def _note_origin(self, x: Tensor, origin: Origin) -> None:
        vars(x)[self.key] = origin
        alike = self.noted.setdefault(id(memory_of(x)), [])
        alike.append(weakref.ref(x))
        if max(len(alike), len(self.noted)) > MOST_REMEMBERED:
            self.noted.clear()

    def forget_values(self, written: Tensor) -> None:
        """After a write, no tensor on that memory is what its origin or its snapshot says."""
        self.copies.clear()
        self.evaluations.tensor_written(written)
        vars(written).pop(self.key, None)
        for reference in self.noted.pop(id(memory_of(written)), ()):
            if (x := reference()) is not None:
                vars(x).pop(self.key, None)

    def keeps_old_values(self, tensor: Tensor) -> bool:
        return not tensor.requires_grad  # a replay starts from them

    def used(self, x: Tensor) -> Leaf:
        """The leaf of a tensor that an op takes in."""
        leaf = self.leaves.get(id(x)) or self.leaf(x)
        if not leaf.gradients and leaf.last_use != self.round:
            leaf.uses, leaf.last_use = leaf.uses + 1, self.round
            if leaf.place is NOWHERE:
                leaf.place, leaf.shape = here(), x.shape  # a lazy layer had none before
                leaf.name = leaf.name or _variable_name(x) or f"tensor {x.shape}"
                leaf.layer = leaf.layer or leaf.name
                leaf.looks_new = leaf.model is None or _looks_new(unwrap(x))
        return leaf

    def _note_untracked(self, op: Op, inputs: Sequence[Tensor], output: Tensor) -> None:
        """Follow masks and maxima computed from the graph, and rearrangements of the data."""
        length, site, follow = 0, None, _rearranges(op)
        operands: list[Any] = []
        for x in inputs:
            if x.grad_fn is not None and (step := vars(x.grad_fn).get(self.key)):
                operands.append(weakref.ref(step))
                follow = True
                if isinstance(op, Detach):
                    site = step.site if step.site and step.site.model.trained else site
                if isinstance(op, Detach) or not op.differentiable:
                    self._note_cut(x)
            elif origin := vars(x).get(self.key):
                operands.append((x, origin.step))
                length, site = max(length, origin.length), site or origin.site
                follow = follow or (origin.step is not None and comes_from_graph(origin.step))
            else:
                operands.append((x, None))
                if x.requires_grad and x.grad_fn is None:
                    self.used(x)
                    follow = False
        if follow and length < LONGEST_DERIVATION:
            for i, operand in enumerate(operands):
                if isinstance(operand, tuple):  # only now, as a snapshot may be a copy
                    values = self._values(operand[0])
                    operands[i] = Derived(operand[1], values) if operand[1] else values
            step = Step(op, operands, unwrap(output).shape, here())
            self._note_origin(output, Origin(step, length + 1, site))
        elif site:
            self._note_origin(output, Origin(None, 0, site))

    def value_read(self, tensor: Tensor) -> None:
        if tensor.grad_fn is not None:
            self._note_cut(tensor)

    def _note_cut(self, tensor: Tensor) -> None:
        if self.round < 3 and self.searches < 50:  # a loop cuts at the same line every time
            self.searches += 1
            for op in ops_behind([tensor]):
                for parent in op.parents:
                    if isinstance(parent, Tensor) and self.leaf(parent).cut is NOWHERE:
                        self.leaf(parent).cut = here()


def _globals() -> dict[str, Any]:
    """The user's global variables. Reading locals would keep them alive."""
    frame = user_frame(sys._getframe())
    return dict(frame.f_globals) if frame else {}


def _is_part(layer: Layer, whole: Layer) -> bool:
    return layer is not whole and any(layer is part for _, part in whole.named_modules())


def _variable_name(value: object) -> str | None:
    found = (name for name, each in _globals().items() if each is value)
    return next((name for name in found if not name.startswith("_")), None)


def _fingerprint(batch: Any) -> bytes | None:
    """A few elements, enough to tell one batch from another."""
    array = unwrap(batch) if isinstance(batch, Tensor) else batch
    if not isinstance(array, np.ndarray):
        return None
    return array.flat[(_SPOTS * array.size).astype(int)].tobytes() if array.size else b""


def _looks_new(values: Array) -> bool:
    """A new layer's weights lie within 1 / sqrt(fan_in), and training takes some beyond."""
    if values.ndim < 2 or not values.size:
        return not values.any()
    return bool(max(values.max(), -values.min()) <= 1.001 / values[0].size ** 0.5)


def _rearranges(op: Op) -> bool:
    """Whether the op moves elements about, or takes one position of every example."""
    if isinstance(op, GetItem):
        # A range of columns, as in tokens[:, :-1], is data in its own right.
        ranges = any(type(part) is slice and part != slice(None) for part in op.key)
        return op.key[:1] in ((slice(None),), (...,)) and not (ranges or INPUT in op.key)
    return isinstance(op, Reshape | Permute | Clone)
