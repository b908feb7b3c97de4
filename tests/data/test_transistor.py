import numpy as np

from nanograd.data import load_transistor


def test_the_points_fill_the_stated_ranges():
    inputs, outputs, input_names, output_names = load_transistor()
    assert (input_names, output_names) == (("L", "vds", "vgs", "vbs"), ("id", "gm", "gds"))
    assert (inputs.shape, outputs.shape) == ((4000, 4), (4000, 3))
    assert inputs.dtype == outputs.dtype == np.float32
    np.testing.assert_allclose(inputs.min(axis=0), [0.18, 0.1, 0.2, -1], atol=0.005)
    np.testing.assert_allclose(inputs.max(axis=0), [2, 1.8, 1.8, 0], atol=0.005)
    assert outputs.min() > 0
    assert (np.ptp(np.log10(outputs), axis=0) > 8).all()


def test_the_columns_obey_transistor_physics():
    inputs, outputs, *_ = load_transistor()
    (length, vds, vgs, _), (current, gm, _) = inputs.T, outputs.T
    # At room temperature no transistor's current grows faster than exp(vgs q / kT).
    assert (gm / current).max() < 1 / 0.0258
    saturated = (vgs > 1.5) & (vds > 1.5)
    assert np.corrcoef(np.log(length[saturated]), np.log(current[saturated]))[0, 1] < -0.9
