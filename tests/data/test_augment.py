import numpy as np
import pytest

import nanograd as ng
from nanograd.data import random_crop, random_flip

IMAGE = np.arange(1, 25, dtype=np.float32).reshape(2, 3, 4)
BATCH = np.broadcast_to(IMAGE, (400, 2, 3, 4))


@pytest.mark.parametrize(("size", "padding"), [(None, 1), (2, 0), ((2, 5), 1), ((3, 4), 0)])
def test_crops_are_all_the_windows_and_nothing_else(size, padding):
    ng.manual_seed(0)
    crops = random_crop(BATCH, size, padding).numpy()
    height, width = np.broadcast_to(size or (3, 4), 2)
    padded = np.pad(IMAGE, [(0, 0), (padding, padding), (padding, padding)])
    windows = {
        padded[:, top : top + height, left : left + width].tobytes()
        for top in range(padded.shape[1] - height + 1)
        for left in range(padded.shape[2] - width + 1)
    }
    assert crops.shape == (400, 2, height, width)
    assert {crop.tobytes() for crop in crops} == windows


@pytest.mark.parametrize("p", [0, 0.25, 1])
def test_a_share_of_the_images_is_mirrored(p):
    ng.manual_seed(0)
    images = random_flip(BATCH, p).numpy()
    mirrored = (images == IMAGE[:, :, ::-1]).all(axis=(1, 2, 3))
    assert (images[~mirrored] == IMAGE).all()
    assert mirrored.mean() == pytest.approx(p, abs=0.3 * p * (1 - p))


def test_augmentation_follows_manual_seed():
    def augmented(seed):
        ng.manual_seed(seed)
        return random_flip(random_crop(BATCH, padding=1)).tolist()

    assert augmented(0) == augmented(0) != augmented(1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: random_crop(BATCH, 4), r"\(4, 4\) pixels out of \(3, 4\)"),
        (lambda: random_crop(BATCH, 1, padding=-1), "padding -1"),
        (lambda: random_crop(BATCH), "would change nothing"),
        (lambda: random_flip(BATCH, 50), "probability"),
        (lambda: random_flip(np.ones((8, 784))), r"\(8, 784\)"),
        (lambda: random_flip(ng.tensor(IMAGE, requires_grad=True)), "gradient"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
