import pytest
from hypothesis import given
from hypothesis import strategies as st

from avdd.clinic.assessment.changes import compute_changes
from avdd.clinic.assessment.definitions import MEASURE_DEFINITIONS
from avdd.clinic.assessment.records import FileResult, TaskResult, Visit, VisitResult

MONITORED = [each for each in MEASURE_DEFINITIONS if each.detectable_change is not None]


def create_results(audio_type, column, values):
    tasks = [TaskResult(audio_type, values={column: v} if v else {}) for v in values]
    return [
        VisitResult(Visit("s", (), name=str(index)), [FileResult("a.wav", [task])])
        for index, task in enumerate(tasks)
    ]


@given(st.sampled_from(MONITORED), st.floats(0.1, 100), st.floats(0.1, 100))
def test_the_verdict_on_error_is_symmetric_in_time(definition, first, second):
    forward, backward = (
        compute_changes(create_results(definition.audio_type, definition.column, values))[0]
        for values in ([first, second], [second, first])
    )
    assert {forward.outcome, backward.outcome} in (
        {"within_error"},
        {"improved", "worsened"},
        {"increased", "decreased"},
    )


@pytest.mark.parametrize(
    ("column", "values", "expected"),
    [
        ("cpps_db", [None, 8, 9, 18], ["within_error", "improved"]),
        ("jitter_local_percent", [0.3, None, 3], ["worsened"]),
        ("f0_mean_hz", [120, 220], ["increased"]),
    ],
)
def test_the_baseline_is_the_first_valid_value(column, values, expected):
    changes = compute_changes(create_results("vowel_a", column, values))
    assert [change.outcome for change in changes] == expected
