"""Train three-layer dense networks over widths and batch sizes, beside PyTorch eager."""

from benchmarks.programs import build_model
from benchmarks.sweep import case, randn, run
from benchmarks.workloads import dense_stack


def dense(lib, batch, width):
    model = build_model(lib, dense_stack(width, width, width, 10))
    optimizer = lib.Adam(model.parameters(), lr=1e-5)
    x, y = randn(lib, batch, width), randn(lib, batch, 10)

    def step():
        loss = lib.functional.mse_loss(model(x), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


CASES = [
    case(dense, batch=batch, width=width)
    for width in (7, 64, 100, 257, 1024)
    for batch in (1, 2, 10, 33, 100, 1000)
]
TENFOLD = [
    (case(dense, batch=1000, width=256), case(dense, batch=10_000, width=256)),
    (case(dense, batch=100, width=500), case(dense, batch=100, width=1581)),
]

if __name__ == "__main__":
    run(__doc__, CASES, TENFOLD)
