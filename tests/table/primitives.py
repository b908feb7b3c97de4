"""Rows for what PyTorch has in ``torch`` and on tensors."""

from tests.table.row import Row, kinks

ARITHMETIC = [
    "x + y", "x + v", "column + v", "deep + v", "x + s", "2 + x", "x + x", "x + n", "x + mask",
    "T.add(x, y, alpha=0.5)", "x - column", "1 - x", "T.sub(x, v, alpha=2)", "-x", "T.neg(x)",
    "x * y", "column * v", "x * x", "s * x", "x * 0.5", "x * mask", "T.mul(x, n)", "n * 0.5",
    "x / positive", "v / positive", "2 / positive", "x / 4", "n / m", "T.div(x, scale)",
    "n + m", "n - 2", "n * m", "mask + 1", "mask * rows[:, None]", "mask + mask", "s * n",
    "n // m", "n % m", "n % 3", "7 % m", "x % scale", "T.remainder(x, 0.75)",
    "T.floor_divide(n, 2)", "T.div(n, m, rounding_mode='floor')",
    "T.div(n, m, rounding_mode='trunc')", "T.div(x, scale, rounding_mode='trunc')",
    "x**2", "x**3", "x**4", "x**1", "x**0", "positive**0.5", "positive**-1", "positive**-2.5",
    "positive**y", "2**x", "T.pow(scale, column)", "x**n.abs()", "n**2", "2 ** n.abs()",
    "n.abs() ** 0.5", "T.square(x)", "T.reciprocal(positive)", "T.rsqrt(positive)",
    "T.maximum(x, v)", "T.minimum(x, column)", "T.max(x, y)", "T.min(x, y)", "T.maximum(n, m)",
    "T.where(mask, x, v)", "T.where(x > 0, x, 0)", "T.where(mask, 1.0, 0.0)", "T.where(mask)",
    "T.where(mask, n, 0.5)", "x.where(mask, y)", "x.masked_fill(mask, -2.0)",
    "cube.masked_fill(~mask, -inf).softmax(-1)", "n.masked_fill(mask, 0)",
    "x.clamp(-0.5, 0.5)", "x.clamp(min=0)", "T.clamp(x, max=y)", "T.clip(x, 0, 1)",
    "n.clamp(0, 3)", "x.clamp(1, -1)", "nothing + v", "x.double() + y",
    "x.clamp_min(0.1)", "x.clamp_max(0.1)", "T.lerp(x, y, 0.25)", "T.lerp(x, v, p)",
    *kinks(
        "T.maximum(ties, ties.flip(0))", "ties.clamp(0, 1)", "ties**0", "ties**2", "ties.abs()",
        "T.nan_to_num(special.float())", "special.nan_to_num(1.0, 9.0, -9.0)",
        "special.clamp(0, 1).detach()",
        "x.float() * 2", "x * x.detach()", "T.detach(x) + x", "x * x.data",
    ),
]  # fmt: skip

ELEMENTARY = [
    "T.exp(x)", "T.expm1(x)", "T.log(positive)", "T.log1p(p)", "T.log2(positive)", "n.exp()",
    "T.log10(positive)", "T.sqrt(positive)", "T.abs(x)", "abs(n)", "T.sin(x)", "T.cos(x)",
    "T.tan(p)", "T.erf(x)", "T.tanh(x)", "T.sigmoid(x)", "extreme.tanh()", "extreme.sigmoid()",
    "T.sign(x)", "n.sign()", "T.floor(x)", "T.ceil(x)", "T.round(x)", "x.round(decimals=1)",
    "T.sinh(x)", "T.cosh(x)", "T.atanh(p)", "T.logit(p)", "T.logit(p, 0.3)", "T.logaddexp(x, v)",
    "T.logaddexp(extreme, extreme.flip(0) + 1)", "s.exp()", "nothing.tanh()",
    "[f(special.detach()) for f in (T.exp, T.log, T.sqrt, T.tanh, T.sigmoid, T.erf, T.relu)]",
]  # fmt: skip

LOGIC = [
    "x > y", "x >= v", "x < 0", "0.5 <= x", "n == m", "n != 2", "n > 0.5", "mask == 0",
    "T.eq(n, 2), T.ne(n, m), T.lt(x, y), T.le(n, 2), T.gt(x, v), T.ge(n, m)",
    "~mask", "mask & (x > 0)", "mask | (x > 0)", "mask ^ (x > 0)", "n & m", "~n",
    "T.logical_and(n, mask), T.logical_or(x, mask), T.logical_xor(n, mask), T.logical_not(n)",
    "T.isnan(special), T.isinf(special), T.isfinite(special)", "T.isclose(special, special)",
    "T.isclose(x, y, atol=1.0)", "T.tensor([T.allclose(x, x + 1e-9), T.equal(x, y)])",
    "T.all(mask), T.any(mask), mask.all(0), mask.any(1, keepdim=True), nothing.all()",
    "(3 * x).long(), n.int(), n.bool(), mask.float(), n.double(), mask.to(T.int64)",
    "n.type_as(x), n.to(x), n.type(T.float32), x.to('cpu')",
]  # fmt: skip

PRODUCTS = [
    "x @ matrix", "v @ w", "x @ v", "v @ matrix", "cube @ matrix", "cube @ cube2", "x @ cube2",
    "cube @ v", "v @ cube2", "deep @ cube2", "x @ x.T", "n @ m", "T.matmul(cube.mT, cube)",
    "nothing.T @ nothing", "nothing @ matrix", "T.dot(v, w)", "T.outer(u, v)", "T.mv(x, v)",
    "T.mm(x, matrix)", "T.bmm(cube, cube2)", "T.addmm(u, x, y.T)", "T.trace(square)",
    "T.cdist(x, y)", "T.cdist(cube, cube2.mT, p=1)",
    "T.einsum('ij,jk->ik', x, matrix)", "T.einsum('ij,jk', x, matrix)", "T.einsum('ji', x)",
    "T.einsum('ii', square)", "T.einsum('ii->i', square)", "T.einsum('ij->', x)",
    "T.einsum('i,j->ij', u, v)", "T.einsum('ij,ij->i', x, y)", "T.einsum('ij,ij->', x, column)",
    "T.einsum('bij,bjk->kbi', cube, cube2)", "T.einsum('...ij,...jk->...ik', deep, cube2)",
    "T.einsum('i,ij,j->', u, x, v)", "T.einsum('...j->...', cube)", "T.einsum(',i->i', s, v)",
    "T.einsum('b i j, i j -> b', [cube, x])", "T.einsum('...j,j->j', cube, v)",
]  # fmt: skip

REDUCTIONS = [
    *(
        f"T.{name}(cube{arguments})"
        for name in ("sum", "mean", "amax", "amin", "var", "std")
        for arguments in ("", ", 1", ", (0, -1), keepdim=True")
    ),
    "n.sum(0)", "mask.sum()", "s.sum()", "s.mean(0)", "nothing.sum(0)", "nothing.sum(1)",
    "x.sum(axis=1, keepdims=True)", "n.sum(dtype=T.float32)", "T.count_nonzero(n, 1)",
    "T.prod(x)", "cube.prod(1)", "ties.prod(1, keepdim=True)", "m.prod()", "nothing.prod(0)",
    "T.cumsum(cube, 1)", "n.cumsum(-1)", "mask.cumsum(0)", "T.cumprod(matrix, 1)",
    "ties.cumprod(1)", "T.diff(x)", "x.diff(2, dim=0)",
    "x.var(unbiased=False)", "x.var(1, False, True)", "x.std(0, correction=0)", "x.std(False)",
    "T.norm(x)", "x.norm(dim=1)", "x.norm(1)", "x.norm(3, 0, True)", "x.norm(inf)",
    "x.norm(-inf, 1)", "cube.norm('fro', (1, 2))", "T.logsumexp(cube, 1)",
    "cube.logsumexp((0, 2), True)", "extreme.logsumexp(0)",
    "x.masked_fill(mask, -inf).logsumexp(1)",
    "T.max(x)", "T.min(x)", "cube.max(1)", "cube.min(dim=-1, keepdim=True)", "n.max()", "n.min(0)",
    "T.argmax(x), T.argmin(x), cube.argmax(1), cube.argmin(-1, True), ties.argmax(1)",
    "T.sort(x)", "cube.sort(1, descending=True)", "T.argsort(x, 0)", "T.topk(x, 2)",
    "cube.topk(2, dim=1, largest=False)", "T.median(x)", "cube.median(1)", "x.median(-1, True)",
    *kinks(
        "ties.max()", "ties.amax(1)", "ties.amin(0)", "ties.max(1)", "ties.min(1)",
        "ties.norm(dim=1)", "ties.std(1)", "ties.sort(stable=True, descending=True)",
        "special.detach().max(), special.argmax(), special.detach().sort(), special.sum().isnan()",
    ),
]  # fmt: skip

SHAPES = [
    "T.reshape(x, (2, -1))", "x.view(12)", "x.T.reshape(2, 6)", "s.view(1, 1)", "x.view_as(y.T)",
    "x.T.contiguous().view(-1)", "nothing.reshape(0, 2, 2)", "T.flatten(cube)", "s.flatten()",
    "deep.flatten(1, 2)", "T.unflatten(cube, 2, (2, -1))", "T.squeeze(deep)", "deep.squeeze(1)",
    "deep.squeeze(0)", "T.unsqueeze(x, -1)", "s.unsqueeze(0)", "T.transpose(cube, 0, -1)", "x.t()",
    "T.permute(cube, (2, 0, 1))", "deep.permute(1, 3, -2, 0)", "T.movedim(deep, 0, -1)",
    "column.expand(2, -1, 5)", "v.expand_as(x)", "T.broadcast_tensors(column, v)", "T.clone(x)",
    "x.repeat(2, 1)", "v.repeat(2, 1, 3)", "T.tile(x, (2,))", "T.repeat_interleave(x, 2)",
    "x.repeat_interleave(labels, 0)", "T.flip(cube, (0, 2))", "x.flip(-1)", "T.roll(x, 5)",
    "cube.roll((1, -1), (1, 2))", "T.tril(x)", "cube.tril(-1)", "T.triu(x, 1)", "mask.triu()",
    "T.diag(v)", "T.diag(x)", "T.diagonal(cube, 1, 1, 2)", "x.diagonal(-1)",
    "T.cat([x, y])", "T.cat((x, column, x), -1)", "T.cat([nothing, x])", "T.cat([x, n], dim=1)",
    "T.concat([x, y]), T.concatenate([x, y], axis=1)",
    "T.stack([x, y], 1)", "T.stack((s, s))", "T.stack([x, x], dim=-1)",
    "T.hstack([u, v]), T.hstack([x, column]), T.vstack([v, x])",
    "T.split(x, 3, 1)", "x.split([1, 2])", "T.chunk(matrix, 2, -1)", "x.chunk(3, 1)",
    "T.diag(v, 1), T.diag(v, -2), T.diag(x, 1)", "T.reshape(x, shape=(2, 6)).permute(dims=(1, 0))",
    "T.unbind(cube, 1)", "T.narrow(x, 1, -3, 2)", "list(x)", "T.meshgrid(u, v, indexing='ij')",
    "T.meshgrid([u, v], indexing='xy')", "signal.unfold(2, 3, 2)", "cube.unfold(1, 2, 1)",
]  # fmt: skip

INDEXING = [
    "x[1]", "x[-1, 2]", "x[:, 1:3]", "x[::2, -3::2]", "cube[..., 0]", "x[None, :, None]", "x[5:]",
    "x[repeats]", "x[[0, 0, 2]]", "x[:, index]", "x[T.arange(3), labels]", "x[range(3), labels]",
    "x[[-1, 0]]", "cube[1, :, repeats]", "cube[:, repeats, repeats]", "cube[[0, 1], :, [3, 3]]",
    "x[labels[0]]", "x[labels[:2, None], repeats]", "cube[..., None, repeats]", "x[labels[:0]]",
    "x[mask]", "x[rows]", "x[x > 0]", "cube[:, mask]", "x[rows, 1:]", "cube[0, rows]", "s[None]",
    "x[n > 99]", "matrix[index]",
    Row("x[::-1, 3:0:-2]", pytorch="x.flip(0)[:, [3, 1]]"),
    "T.index_select(x, 1, repeats)", "T.masked_select(cube, mask)", "T.nonzero(n)",
    "T.gather(x, 1, index)", "matrix.gather(0, index)", "x.gather(-1, labels[:, None])",
    "T.scatter(x, 1, distinct, y[:, :2])", "x.scatter(1, index, 2.0)",
    "T.scatter_add(x, 1, index, y[:, 2:])",
    "T.index_add(x, 1, repeats, y)", "T.unique(n, return_inverse=True, return_counts=True)",
    "T.bincount(repeats, minlength=5)", "T.unique(n, sorted=True)",
    "T.histogram(WEIGHTS, 4), T.histogram(WEIGHTS, 3, range=(0, 4), density=True)",
    *(
        f"z = x.clone(); {statement}; z * z"
        for statement in (
            "z[1] = v", "z[:, 0] = 5", "z[1:, ::2] = s", "z[mask] = 0", "z[rows] = v",
            "z[mask] = y[mask]", "z[T.arange(3), labels] = u", "z[0] += v", "z[:, labels] *= 2",
            "z[0] = z[1] + z[2]", "z[1:] = z[:-1].clone()", "z[...] = column", "z[0] = v[None]",
            "z += y", "z -= v", "z *= 3", "z /= positive", "z.add_(y, alpha=2)",
            "z.sub_(v, alpha=0.5)",
            "z.mul_(y).sub_(1)",
            "z.clamp_(-0.5, 0.5)", "z.masked_fill_(mask, 2)", "z.copy_(v)", "z.fill_(3)",
            "z.zero_()", "z.relu_()", "z.tanh_()", "z.exp_()", "z.addcmul_(y, v, value=2)",
            "z.addcdiv_(y, positive)", "z.lerp_(y, 0.1)", "z.scatter_(1, distinct, y[:, :2])",
            "z.index_add_(1, repeats, y)", "z.unsqueeze_(0)", "z.tril_()", "z %= positive",
            "z[0, 1] = v[:1]", "z[mask] = s[None]", "z.fill_diagonal_(5)",
        )
    ),
    "z = cube.clone(); z[1, :, labels] = x[:, :3]; z",
    "z = n.clone(); z[mask] = 7; z += 1; z",
]  # fmt: skip

CREATION = [
    "T.zeros(2, 3), T.ones((2,), dtype=T.int64), T.full((2, 1), 7.0), T.full((2,), 7), T.eye(2, 3)",
    "T.zeros(size=(2, 3)), T.ones(size=[2]), T.randn(size=(2,)) * 0, T.empty(0, 2)",
    "T.zeros_like(x), T.ones_like(n), T.full_like(x, 2), T.empty_like(nothing)",
    "x.new_zeros(2), n.new_ones((1, 2)), x.new_full((2,), 3), x.new_tensor([1, 2])",
    "T.arange(4), T.arange(1, 2, 0.25), T.arange(5, 0, -2), T.arange(3, dtype=T.float32)",
    "T.linspace(-1, 1, 5), T.linspace(0, 3, steps=4), T.logspace(0, 2, 3)",
    "T.tensor([1, 2]), T.tensor([1, 2.5]), T.tensor(True), T.as_tensor([[1.0]]), T.tensor([])",
    "T.Tensor(2, 3).zero_(), T.FloatTensor(2).zero_(), T.tensor(T.numel(x)), T.t(x)",
    "T.Tensor([1, 2]), T.FloatTensor([1, 2]), T.LongTensor([[1, 2]]), T.BoolTensor([True])",
    "T.DoubleTensor([1]), T.IntTensor([1]), n.type(T.FloatTensor), mask.byte(), T.Tensor()",
    "T.tensor([T.ones(1), T.zeros(1)]), x.add(0.1, alpha=3), x.sub(0.1, alpha=3)",
]

ROWS = ARITHMETIC + ELEMENTARY + LOGIC + PRODUCTS + REDUCTIONS + SHAPES + INDEXING + CREATION
