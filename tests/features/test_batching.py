from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from avdd.features.base import group_by_duration


@given(st.lists(st.floats(0.3, 900), max_size=30), st.integers(1, 8))
def test_batches_hold_each_recording_once_within_their_limits(durations, batch_size):
    extractor = SimpleNamespace(batch_size=batch_size, extract_batch=list)
    batches = group_by_duration(extractor, durations)
    indices = [index for batch in batches for index in batch]
    assert sorted(indices) == list(range(len(durations)))
    assert [durations[index] for index in indices] == sorted(durations, reverse=True)
    for batch in batches:
        assert len(batch) <= batch_size
        assert len(batch) == 1 or len(batch) * durations[batch[0]] <= 600 + 1e-9


def test_similar_durations_share_a_batch():
    extractor = SimpleNamespace(batch_size=2, extract_batch=list)
    assert group_by_duration(extractor, [1, 9, 2, 8]) == [[1, 3], [2, 0]]
    assert group_by_duration(object(), [1, 9]) == [[1], [0]]
