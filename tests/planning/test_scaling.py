"""A topic that is scaled down keeps the rate of its partitions, and the rate of its batches."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kafkabench.planning.scaling import MOST_PRODUCERS, Shape, scaled

TOPICS = st.builds(
    Shape,
    records_per_s=st.floats(0.01, 1e7),
    partitions=st.integers(1, 2000),
    producers=st.integers(1, 2000),
    is_keyed=st.booleans(),
)


@given(TOPICS, st.integers(10, 100_000), st.integers(1, 6))
def test_no_partition_or_batch_fills_faster_than_a_real_one_and_one_of_them_as_fast(
    real, record_bytes, racks
):
    small = scaled(real, record_bytes, racks, 30)
    of_partition = (small.records_per_s / small.partitions) / (real.records_per_s / real.partitions)
    of_batch = small.batch_records_per_s / real.batch_records_per_s
    assert max(of_partition, of_batch) == pytest.approx(1)
    assert min(racks, real.partitions) <= small.partitions <= min(real.partitions, 40)
    assert 1 <= small.producers <= min(real.producers, MOST_PRODUCERS)
    if real.is_keyed and real.producers <= MOST_PRODUCERS:
        assert (of_partition, of_batch) == pytest.approx((1, 1))
        assert (
            small.partitions == real.partitions or math.gcd(small.partitions, real.partitions) == 1
        )


@pytest.mark.parametrize(
    ("real", "small"),
    [
        (Shape(16_000, 48, 48, False), Shape(1000, 3, 3, False)),
        (Shape(16_000, 96, 48, False), Shape(1000, 6, 3, False)),
        (Shape(16_000, 24, 48, False), Shape(2000, 3, 6, False)),
        (Shape(96_000, 96, 3, False), Shape(3000, 3, 3, False)),  # its batches fill more slowly
        (Shape(9600, 96, 4, True), Shape(500, 5, 4, True)),
        (Shape(50, 12, 2, True), Shape(50, 12, 2, True)),  # it has few records as it is
    ],
)
def test_examples(real, small):
    assert scaled(real, 500, 3, 30) == small
