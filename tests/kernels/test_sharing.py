"""Threads take over each other's tasks, so how the work is cut differs from call to call.

With more threads than cores some start late, and then most of their tasks are taken over.
"""

import numpy as np
import pytest

from tests.kernels.arrays import normal
from tests.kernels.test_matmul import assert_product


def assert_same_bits(on_threads, function):
    def results():
        return [None if each is None else each.tobytes() for each in function()]

    alone = on_threads(1, results)
    assert all(on_threads(count, results) == alone for count in (2, 2, 2, 3, 4, 8))


def sizes(seed, *choices):
    rng = np.random.default_rng(seed)
    return [int(rng.choice(each)) for each in choices]


@pytest.mark.parametrize("seed", range(24))
def test_a_product(compiled, on_threads, seed):
    m, n, k = sizes(seed, [13, 60, 131, 610], [7, 48, 100, 128, 401, 784], [33, 128, 400, 700])
    a, b = normal(m, k), normal(k, n, seed=1)
    a, b = (compiled.unary("neg", x) for x in (a, b))  # which start on a cache line
    a, b = a.T.copy().T if seed % 3 == 0 else a, b.T.copy().T if seed % 2 else b
    assert_product(compiled.matmul(a, b), a, b)
    assert_same_bits(on_threads, lambda: [compiled.matmul(a, b)])


def test_blocks_of_a_broadcast_operand_start_at_one_address(compiled, on_threads):
    a = normal(90, 700)
    for b in np.broadcast_to(normal(700, 1), (700, 450)), np.broadcast_to(a[0, :450], (700, 450)):
        assert_product(on_threads(3, lambda b=b: compiled.matmul(a, b)), a, b)


@pytest.mark.parametrize("seed", range(24))
def test_a_dense_layers_gradients(compiled, on_threads, seed):
    rows, inputs, outputs = sizes(
        seed, [512, 545, 1030, 2061, 4100], [1, 5, 40, 128], [1, 9, 64, 100, 192]
    )
    x, weight, grad = normal(rows, inputs), normal(outputs, inputs), normal(rows, outputs, seed=1)
    y, activation = normal(rows, outputs, seed=2), seed % 2
    dx, dw, db = on_threads(2, lambda: compiled.dense_backward(grad, x, weight, y, 0, [True] * 3))
    assert_product(dx, grad, weight)
    assert_product(dw, grad.T, x)
    assert_product(db[None], np.ones((1, rows)), grad)
    needs = True, seed % 5 > 0, seed % 3 > 0
    assert_same_bits(
        on_threads, lambda: compiled.dense_backward(grad, x, weight, y, activation, needs)
    )


@pytest.mark.parametrize("shape", [(40_000, 7), (9000, 33), (3, 300, 400), (300_001,)])
def test_sums(compiled, on_threads, shape):
    x = normal(*shape)
    assert_same_bits(
        on_threads, lambda: [compiled.reduce("sum", x, (i,), False) for i in range(x.ndim)]
    )


@pytest.mark.parametrize("batch", [9, 50, 230])
def test_a_recurrence(compiled, on_threads, batch):
    weight, bias, state = normal(4 * 40, 40) / 8, normal(4 * 40), normal(batch, 40)

    def run():
        projected = normal(8, batch, 4 * 40)
        found = compiled.recurrent_forward("lstm", projected, weight, bias, bias, state, state)
        return *found, *compiled.recurrent_backward("lstm", found[0], *found, weight, state, state)

    assert_same_bits(on_threads, run)
