import numpy as np
import pytest

from nanograd.data import load_mnist, prepare_digit


@pytest.fixture(scope="module")
def digits():
    return load_mnist()[1][0][:50, 0].copy()


def on_a_page(digit, zoom=4, shape=(180, 240)):
    page = np.zeros(shape)
    page[10 : 10 + 28 * zoom, -28 * zoom :] = np.kron(digit, np.ones((zoom, zoom)))
    return page


def likeness(a, b):
    """Correlation, allowing for a centre of mass that was rounded to the next pixel."""
    shifted = (np.roll(a, (i, j), axis=(-2, -1)) for i in (-1, 0, 1) for j in (-1, 0, 1))
    return max(np.corrcoef(each.ravel(), b.ravel())[0, 1] for each in shifted)


def paint(ink, paper, pen):
    return (1 - ink[..., None]) * paper + ink[..., None] * pen


def photograph(ink):
    """Grey paper, lit from one side so strongly that its dark end is as dark as the ink."""
    light = np.linspace(0.5, 1, ink.shape[1])[:, None]
    noise = np.random.default_rng(0).normal(0, 4, (*ink.shape, 3))
    return (paint(ink, [230, 225, 210], [70, 70, 120]) * light + noise).astype(np.uint8)


def with_a_speck(ink):
    ink = ink.copy()
    ink[-9:-6, 5:8] = 1
    return ink


STYLES = {
    "dark on light": lambda ink: 1 - ink,
    "bytes": lambda ink: (255 - 255 * ink).astype(np.uint8),
    "16 bits": lambda ink: (65535 * ink).astype(np.uint16),
    "channel first": lambda ink: ink[None],
    "yellow on white": lambda ink: paint(ink, [1, 1, 1], [1, 1, 0]),
    "opaque RGBA": lambda ink: paint(ink, [255, 255, 255, 255], [0, 0, 90, 255]),
    "black on transparent": lambda ink: paint(ink, [0, 0, 0, 0], [0, 0, 0, 1]),
    "white on transparent": lambda ink: paint(ink, [1, 1, 1, 0], [1, 1, 1, 1]),
    "photograph": photograph,
    "large": lambda ink: np.kron(ink, np.ones((5, 5))),
    "speck": with_a_speck,
    "ruled paper": lambda ink: photograph(
        np.maximum(ink, 0.2 * (np.arange(180) % 30 < 2)[:, None])
    ),
    "frame": lambda ink: np.pad(1 - ink, 2),
    "table edge": lambda ink: np.pad(1 - ink, [(0, 0), (20, 0)]),
}


@pytest.mark.parametrize("style", STYLES)
def test_the_kind_of_picture_does_not_matter(digits, style):
    for digit in digits[:2]:
        page = on_a_page(digit)
        result = prepare_digit(STYLES[style](page))
        assert (result.shape, result.dtype) == ((1, 28, 28), np.float32)
        assert (result.min(), result.max()) == (0, 1)
        assert likeness(result, prepare_digit(page)) > 0.9


def test_mnist_digits_come_back_from_a_shift(digits):
    scores = [likeness(prepare_digit(np.pad(d, [(0, 9), (14, 0)])), d) for d in digits]
    assert np.median(scores) > 0.97


def test_the_box_and_the_centre_of_mass(digits):
    for digit in digits[:10]:
        (image,) = prepare_digit(on_a_page(digit))
        assert max(image.any(axis=0).sum(), image.any(axis=1).sum()) == 20
        centre = (np.indices(image.shape) * image).sum(axis=(1, 2)) / image.sum()
        np.testing.assert_allclose(centre, 14, atol=0.5)


def test_a_hairline_becomes_as_wide_as_a_pen_stroke():
    page = np.zeros((300, 300))
    page[20:280, 100] = 1
    assert prepare_digit(page)[0, 14].sum() == pytest.approx(2.2, abs=0.5)


def test_a_lopsided_shape_stays_whole_inside_the_frame():
    page = np.zeros((120, 120))
    page[10:40, 10:110] = page[10:110, 55:62] = 1
    assert prepare_digit(page)[0].any(axis=1).sum() == 20


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros((50, 50)), "blank"),
        (np.full((50, 50, 3), 255), "blank"),
        (np.zeros((50, 50, 4)), "blank"),
        (photograph(np.zeros((90, 90))), "blank"),
        (np.zeros((3, 50, 50)), r"\(3, 50, 50\)"),
        (np.zeros(784), r"\(784,\)"),
        (np.full((9, 9), np.nan), "NaN"),
        ("seven.png", "imread"),
    ],
)
def test_bad_pictures(image, message):
    with pytest.raises((ValueError, TypeError), match=message):
        prepare_digit(image)
