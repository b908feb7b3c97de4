"""Run recurrent layers and attention forward and backward over sizes, beside PyTorch eager."""

from benchmarks.sweep import case, forward_and_backward, randn, run


def recurrent(lib, kind, batch, length, width):
    layer = getattr(lib.layer, kind)(width, width, batch_first=True)
    x = randn(lib, batch, length, width, requires_grad=True)
    return forward_and_backward(lib, lambda: layer(x)[0], [x, *layer.parameters()])


def cell_loop(lib, batch, width):
    """Twenty steps in a loop of the user's own, as a decoder takes them."""
    cell, inputs = lib.layer.LSTMCell(width, width), randn(lib, 20, batch, width)

    def last_h():
        state = None
        for x in inputs:
            state = cell(x, state)
        return state[0]

    return forward_and_backward(lib, last_h, cell.parameters())


def inference(lib, batch, length, width):
    layer, x = lib.layer.LSTM(width, width), randn(lib, length, batch, width)

    def step():
        with lib.no_grad():
            layer(x)

    return step


def attention(lib, batch, length, width, causal):
    qkv = [randn(lib, batch, 4, length, width, requires_grad=True) for _ in "qkv"]
    attend = lib.functional.scaled_dot_product_attention
    return forward_and_backward(lib, lambda: attend(*qkv, is_causal=causal), qkv)


RECURRENT_SIZES = [
    (1, 20, 16),
    (1, 100, 128),
    (1, 50, 512),
    (4, 50, 256),
    (10, 200, 50),
    (32, 35, 128),
    (64, 35, 256),
    (20, 20, 650),
    (1000, 10, 32),
]
ATTENTION_SIZES = [(1, 8, 16), (16, 64, 32), (8, 100, 25), (2, 256, 64), (1, 1024, 64), (250, 9, 8)]

CASES = [
    *(
        case(recurrent, kind=kind, batch=batch, length=length, width=width)
        for kind in ("LSTM", "GRU", "RNN")
        for batch, length, width in RECURRENT_SIZES
    ),
    *(case(cell_loop, batch=batch, width=width) for batch in (1, 32) for width in (32, 256)),
    *(
        case(inference, batch=batch, length=length, width=width)
        for batch, length, width in [(1, 1, 32), (1, 1, 512), (1, 100, 128), (32, 35, 128)]
    ),
    *(
        case(attention, batch=batch, length=length, width=width, causal=causal)
        for batch, length, width in ATTENTION_SIZES
        for causal in (False, True)
    ),
]
TENFOLD = [
    [case(recurrent, kind=kind, batch=16, length=length, width=64) for length in (200, 2000)]
    for kind in ("LSTM", "GRU", "RNN")
] + [
    [case(attention, batch=batch, length=64, width=32, causal=True) for batch in (32, 320)],
    # Attention's work is the square of the length.
    [case(attention, batch=2, length=length, width=32, causal=True) for length in (320, 1012)],
]

if __name__ == "__main__":
    run(__doc__, CASES, TENFOLD)
