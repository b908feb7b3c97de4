"""Run convolution, pooling and channel norms over many sizes, beside PyTorch eager."""

from benchmarks.sweep import case, forward_and_backward, randn, run


def training(lib, layer, *shape):
    x = randn(lib, *shape, requires_grad=True)
    return forward_and_backward(lib, lambda: layer(x), [x, *layer.parameters()])


def conv(lib, n, c, o, size, k=3, stride=1, dilation=1, groups=1):
    layer = lib.layer.Conv2d(c, o, k, stride, k // 2 * dilation, dilation, groups)
    return training(lib, layer, n, c, size, size)


def conv1d(lib, n, c, o, length, k, dilation=1):
    return training(lib, lib.layer.Conv1d(c, o, k, dilation=dilation), n, c, length)


def transposed(lib, n, c, o, size, k=4, stride=2, padding=1):
    return training(lib, lib.layer.ConvTranspose2d(c, o, k, stride, padding), n, c, size, size)


def pool(lib, kind, n, c, size, k=2, stride=2):
    layer = getattr(lib.layer, f"{kind}Pool2d")(k, stride, (k - 1) // 2)
    return training(lib, layer, n, c, size, size)


def batch_norm(lib, n, c, size=None):
    if size is None:
        return training(lib, lib.layer.BatchNorm1d(c), n, c)
    return training(lib, lib.layer.BatchNorm2d(c), n, c, size, size)


def group_norm(lib, n, c, size, groups):
    return training(lib, lib.layer.GroupNorm(groups, c), n, c, size, size)


def resnet18(lib, n, size):
    """Inference."""
    nn = lib.layer

    def normalised(c, o, k, stride):
        return [nn.Conv2d(c, o, k, stride, k // 2, bias=False), nn.BatchNorm2d(o)]

    class Block(nn.Layer):
        def __init__(self, c, o):
            super().__init__()
            first, second = normalised(c, o, 3, o // c), normalised(o, o, 3, 1)
            self.main = nn.Sequential(*first, nn.ReLU(), *second)
            self.skip = nn.Sequential(*(normalised(c, o, 1, 2) if c != o else []))

        def forward(self, x):
            return lib.functional.relu(self.main(x) + self.skip(x))

    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    stem = [*normalised(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dense(512, 1000)]
    model = nn.Sequential(*stem, *map(Block, widths[:-1], widths[1:]), *head).eval()
    x = randn(lib, n, 3, size, size)

    def step():
        with lib.no_grad():
            model(x)

    return step


CHANNELS = [(1, 1), (1, 32), (3, 64), (8, 8), (13, 27), (64, 3), (128, 128)]
SIZES = [(64, 256, 1), (64, 256, 2), (64, 128, 4), (32, 64, 7), (8, 16, 64), (1, 8, 300)]
TRANSPOSED = [(1, 64, 32, 8), (64, 128, 64, 4), (64, 32, 1, 14), (16, 64, 3, 32), (2, 64, 32, 48)]
PLANES = [(1, 6, 28), (1, 64, 112), (256, 6, 28), (64, 64, 8), (64, 256, 2), (16, 256, 7)]

CASES = [
    *(case(conv, n=n, c=6, o=16, size=14, k=5) for n in (1, 2, 3, 9, 33, 100, 1000)),
    *(case(conv, n=n, c=32, o=64, size=16) for n in (1, 2, 5, 9, 33, 100)),
    *(case(conv, n=16, c=c, o=o, size=16) for c, o in CHANNELS),
    *(case(conv, n=n, c=c, o=c, size=size) for n, c, size in SIZES),
    *(case(conv, n=1, c=c, o=c, size=3584 // c) for c in (64, 128, 256, 512)),
    *(case(conv, n=16, c=16, o=32, size=24, k=k) for k in (1, 2, 5, 7, 11)),
    *(case(conv, n=n, c=256, o=64, size=14, k=1) for n in (1, 32)),
    *(case(conv, n=16, c=32, o=64, size=28, k=k, stride=2) for k in (1, 3, 4)),
    *(case(conv, n=4, c=3, o=64, size=128, k=k, stride=s) for k, s in [(7, 2), (11, 4), (16, 16)]),
    *(case(conv, n=8, c=32, o=32, size=28, dilation=d) for d in (2, 8)),
    *(case(conv, n=n, c=64, o=64, size=28, groups=g) for n in (1, 16) for g in (2, 16, 64)),
    *(case(conv, n=16, c=192, o=192, size=size, k=7, groups=192) for size in (7, 14)),
    case(conv1d, n=1, c=1, o=16, length=16000, k=9),
    case(conv1d, n=32, c=100, o=100, length=50, k=3),
    case(conv1d, n=2, c=32, o=32, length=4000, k=2, dilation=512),
    *(case(transposed, n=n, c=c, o=o, size=size) for n, c, o, size in TRANSPOSED),
    case(transposed, n=64, c=100, o=256, size=1, stride=1, padding=0),
    case(transposed, n=4, c=64, o=32, size=32, k=2, padding=0),
    *(
        case(pool, kind=kind, n=n, c=c, size=size, k=k)
        for kind in ("Max", "Avg")
        for n, c, size in PLANES
        for k in (2, 3)
    ),
    *(case(batch_norm, n=n, c=c, size=size) for n, c, size in PLANES),
    *(case(batch_norm, n=n, c=c) for n, c in [(2, 10), (32, 200), (256, 512), (1000, 1024)]),
    *(case(group_norm, n=n, c=c, size=size, groups=2) for n, c, size in PLANES),
    *(case(resnet18, n=n, size=size) for n, size in [(1, 224), (1, 64), (32, 32)]),
]
TENFOLD = [
    [case(conv, n=n, c=6, o=16, size=28, k=5) for n in (100, 1000)],
    [case(conv, n=n, c=32, o=32, size=16) for n in (64, 640)],
    [case(conv, n=2, c=16, o=16, size=size) for size in (120, 379)],
    [case(conv1d, n=1, c=8, o=8, length=length, k=9) for length in (100_000, 1_000_000)],
    [case(pool, kind="Max", n=n, c=16, size=32) for n in (100, 1000)],
    [case(batch_norm, n=n, c=16, size=32) for n in (300, 3000)],
]

if __name__ == "__main__":
    run(__doc__, CASES, TENFOLD)
