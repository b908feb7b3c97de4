"""Whole models beside the same ones in PyTorch."""

import numpy as np
import pytest

import nanograd as ng


def test_twenty_lenet_steps_track_pytorch():
    torch = pytest.importorskip("torch")
    nn = torch.nn
    theirs = nn.Sequential(
        *(nn.Conv2d(1, 6, 5, padding=2), nn.Tanh(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), nn.Tanh(), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.Linear(400, 120), nn.Tanh(), nn.Linear(120, 84), nn.Tanh(), nn.Linear(84, 10)),
    )
    ours = ng.models.LeNet()
    theirs.load_state_dict({key: torch.tensor(value) for key, value in ours.state_dict().items()})
    (images, labels), _ = ng.data.load_mnist()

    def losses(library, model, optimizer, criterion):
        for batch in np.arange(20 * 64).reshape(20, 64):
            loss = criterion(model(library.tensor(images[batch])), library.tensor(labels[batch]))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            yield loss.item()

    found = losses(ng, ours, ng.optimizer.SGD(ours.parameters(), 0.1, 0.9), ng.cross_entropy)
    wanted = losses(
        torch, theirs, torch.optim.SGD(theirs.parameters(), 0.1, 0.9), nn.CrossEntropyLoss()
    )
    found, wanted = list(found), list(wanted)
    np.testing.assert_allclose(found, wanted, atol=1e-4, rtol=0)
    assert found[-1] < found[0] - 0.2  # so the weights really moved


def resnet18_in_pytorch(weights, x):
    """The architecture, written from its paper's table with no use of our classes."""
    F = pytest.importorskip("torch").nn.functional

    def unit(x, conv, norm, stride=1):
        kernel = weights[f"{conv}.weight"]
        statistics = [
            weights[f"{norm}.{n}"] for n in ("running_mean", "running_var", "weight", "bias")
        ]
        return F.batch_norm(F.conv2d(x, kernel, None, stride, kernel.shape[-1] // 2), *statistics)

    x = F.max_pool2d(unit(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for stage in (1, 2, 3, 4):
        for block in (0, 1):
            at, halves = f"layer{stage}.{block}.", stage > 1 and block == 0
            y = unit(unit(x, at + "conv1", at + "bn1", 1 + halves).relu(), at + "conv2", at + "bn2")
            x = (y + (unit(x, at + "downsample.0", at + "downsample.1", 2) if halves else x)).relu()
    return F.linear(x.mean((2, 3)), weights["fc.weight"], weights["fc.bias"])


@pytest.mark.slow
def test_resnet18_with_imagenet_weights():
    torch, hub = pytest.importorskip("torch"), pytest.importorskip("huggingface_hub")
    from matplotlib import cbook, image
    from safetensors.numpy import load_file

    weights = load_file(hub.hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    model = ng.models.ResNet18().eval()
    model.load_state_dict(weights)

    photo = image.imread(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
    photo = (photo[:448:2, 32:480:2] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    x = ng.stack([ng.tensor(photo).permute(2, 0, 1), ng.randn(3, 224, 224)])
    with ng.no_grad():
        logits = model(x)
    tensors = {key: torch.tensor(value) for key, value in weights.items()}
    wanted = resnet18_in_pytorch(tensors, torch.tensor(x.numpy()))
    np.testing.assert_allclose(logits, wanted, atol=1e-3, rtol=0)
    assert 652 in logits[0].topk(5).indices  # ImageNet's "military uniform"


def test_the_small_resnet_learns_digits():
    (images, labels), (test_images, test_labels) = ng.data.load_mnist()
    model = ng.models.ResNet(in_channels=1, widths=(8, 16, 32))
    optimizer = ng.optimizer.Adam(model.parameters(), lr=0.01)
    schedule = ng.optimizer.CosineDecay(optimizer, 80)
    for batch in np.arange(80 * 32).reshape(80, 32):
        optimizer.zero_grad()
        ng.cross_entropy(model(images[batch, :, ::2, ::2]), labels[batch]).backward()
        optimizer.step()
        schedule.step()
    guesses = model.eval()(test_images[:500, :, ::2, ::2]).argmax(1)
    assert (guesses == test_labels[:500]).mean() > 0.8
