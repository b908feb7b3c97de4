"""Rows for the layers. Both libraries' layers are given the same random weights by key."""

from tests.table.row import Row


def on(arguments, *layers):
    return [Row(f"layer({arguments})", layer) for layer in layers]


ROWS = [
    *on(
        "x", "Identity(5, unused=True)", "ReLU()", "LeakyReLU(0.2)", "ELU(0.5)", "Tanh()",
        "Sigmoid()", "LogSigmoid()", "Softplus(2)", "SiLU()", "GELU()", "GELU('tanh')",
        "Softmax(dim=0)", "LogSoftmax(1)", "Dropout(0.3).eval()", "Dropout(1.0)", "Dense(4, 2)",
        "Dense(4, 2, bias=False, device='cpu')", "BatchNorm1d(4)", "BatchNorm1d(4).eval()",
        "Unflatten(1, (2, 2))", "Sequential()",
        "Sequential(Dense(4, 5), ReLU(inplace=True), Dense(5, 6), Tanh(), Dense(6, 2), Sigmoid())",
        "Sequential(Dense(4, 5), BatchNorm1d(5), ReLU(), Sequential(Dense(5, 2)), GELU())",
    ),
    *on("signal", "PReLU()", "PReLU(4)", "AdaptiveMaxPool1d(4)", "AdaptiveMaxPool2d((3, 1))"),
    *on("v", "Dense(4, 2)", "Sequential(Dense(4, 5), ReLU(), Dense(5, 1))"),
    *on("cube", "Dense(4, 2)", "LayerNorm(4)", "LayerNorm((3, 4), bias=False)", "RMSNorm(4)"),
    *on(
        "signal", "Conv1d(4, 3, 3)", "Conv1d(4, 6, 2, 2, 1, 2, 2, False)", "MaxPool1d(2)",
        "Conv1d(4, 2, [3], padding='same')", "AvgPool1d(3, 2, 1)", "AdaptiveAvgPool1d(4)",
        "BatchNorm1d(4, momentum=None)", "GroupNorm(1, 4)", "Upsample(12, mode='linear')",
        "Sequential(Conv1d(4, 3, 3), ReLU(), MaxPool1d(2))",
    ),
    *on(
        "images", "Conv2d(4, 3, 3, padding=[1, 1])", "Conv2d(4, 6, (2, 3), (2, 1), 1, (1, 2), 2)",
        "Conv2d(4, 2, 1, bias=False)", "ConvTranspose2d(4, 3, 4, 2, 1)",
        "ConvTranspose2d(4, 6, 3, 2, 1, 1, 2, False, 2)", "MaxPool2d(2)", "MaxPool2d(3, 2, 1)",
        "MaxPool2d(2, ceil_mode=True)", "AvgPool2d(2)", "AvgPool2d(3, 2, 1, True, False)",
        "AdaptiveAvgPool2d((1, 1))", "AdaptiveAvgPool2d(4)", "BatchNorm2d(4, 0.01, 0.3)",
        "BatchNorm2d(4).eval()", "BatchNorm2d(4, affine=False)",
        "BatchNorm2d(4, track_running_stats=False).eval()", "GroupNorm(2, 4)",
        "GroupNorm(4, 4, affine=False)", "Dropout2d().eval()", "Flatten()", "Flatten(0, 1)",
        "Upsample(scale_factor=2)", "Upsample((5, 9), mode='bilinear', align_corners=True)",
        "Sequential(Conv2d(4, 3, 2), Tanh(), MaxPool2d(2), Flatten(), Dense(18, 2))",
        "Sequential(Conv2d(4, 3, 2), BatchNorm2d(3), ReLU(), MaxPool2d(2))",
        "Sequential(Conv2d(4, 3, 2), BatchNorm2d(3), ReLU(), MaxPool2d(2)).eval()",
        "Sequential(ConvTranspose2d(4, 3, 2), ReLU(), Conv2d(3, 2, 3), Sigmoid())",
    ),
    Row("layer(x), layer(y), layer.eval()(x)", "BatchNorm1d(4)", smooth=False),
    *on("index", "Embedding(4, 3)"),
    *on(
        "cube", "RNN(4, 3)", "RNN(4, 3, 2, 'relu')", "GRU(4, 3, bidirectional=True)",
        "LSTM(4, 3, 2, batch_first=True)", "LSTM(4, 2, bias=False)",
    ),
    *on("x, y", "RNNCell(4, 4)", "GRUCell(4, 4)"),
    *on("x, (y, p)", "LSTMCell(4, 4)"),
    *on("cube, cube, cube", "MultiheadAttention(4, 2)"),
    *on("x, square, square, attn_mask=mask", "MultiheadAttention(4, 2)"),
    *on("x, matrix, matrix, need_weights=False", "MultiheadAttention(4, 1, kdim=5, vdim=5)"),
    *on("x, y", "MSELoss()", "L1Loss(reduction='sum')", "HuberLoss('none', 0.5)"),
    *on("x, y", "SmoothL1Loss(beta=0.5)"),
    *on(
        "x, ignored", "CrossEntropyLoss()", "NLLLoss(T.ones(4), reduction='sum')",
        "CrossEntropyLoss(weight=T.ones(4), label_smoothing=0.1)",
    ),
    *on("x, labels", "CrossEntropyLoss(ignore_index=0)", "NLLLoss(ignore_index=0)"),
    *on(
        "p, q", "BCELoss()", "BCELoss(T.ones(4), reduction='none')", "BCEWithLogitsLoss()",
        "BCEWithLogitsLoss(pos_weight=T.ones(4))", "KLDivLoss(reduction='batchmean')",
    ),
    Row("[each(x) for each in layer]", "ModuleList([Dense(4, 2), Dense(4, 3)])"),
    Row("layer['b'](layer.a(x))", "ModuleDict({'a': Dense(4, 2), 'b': Dense(2, 3)})"),
    Row("x * layer[0] + layer[-1]", "ParameterList([Parameter(T.ones(4)), T.ones(3, 1)])"),
    Row("x * layer['gain']", "ParameterDict({'gain': Parameter(T.ones(4))})"),
]  # fmt: skip
