import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from driftgate.store import codec

seeded = settings(derandomize=True, max_examples=150, deadline=None)
shapes = array_shapes(min_dims=2, max_dims=2, max_side=20)
matrices = st.one_of(
    arrays(np.float32, shapes, elements=st.sampled_from([0, 1])),
    arrays(np.float32, shapes, elements=st.integers(0, 300)),
    arrays(np.float32, shapes, elements=st.floats(width=32, allow_infinity=False)),
    arrays(np.float64, shapes, elements=st.floats(-1e30, 1e30) | st.just(np.nan)),
)


@seeded
@given(matrices)
def test_what_goes_into_a_block_comes_out(values):
    packed = codec.pack_matrix(values)
    assert np.array_equal(codec.unpack_matrix(packed), values, equal_nan=True)
    rows = np.arange(len(values))[::-2]
    assert np.array_equal(codec.unpack_matrix(packed, rows), values[rows], equal_nan=True)


@seeded
@given(matrices, st.sampled_from([0.0, np.nan]))
def test_digests_are_equal_for_equal_rows_and_outlast_new_features(values, absent):
    digests, seen = codec.digests(values, absent), values.astype(np.float32)
    widened = np.pad(values, ((0, 0), (0, 3)), constant_values=absent)
    assert (codec.digests(widened, absent) == digests).all()
    for row in range(len(values)):
        assert (digests[row] == digests[0]) == np.array_equal(seen[row], seen[0], equal_nan=True)


def test_binary_features_take_a_bit_each_at_most():
    values = np.random.default_rng(0).integers(2, size=(1000, 800)).astype(np.float32)
    assert len(codec.pack_matrix(values)) < values.size / 8 + 100
