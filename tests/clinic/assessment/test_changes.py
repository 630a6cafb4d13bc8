import pytest
from clinical_support import create_visit
from hypothesis import given
from hypothesis import strategies as st

from avdd.clinic.assessment.changes import compare_visits, get_overall_outcome
from avdd.clinic.assessment.definitions import MEASURE_DEFINITIONS

MONITORED = [item for item in MEASURE_DEFINITIONS if item.detectable_change is not None]


def create_rated_visits(*severities):
    return [create_visit(phrase={"severity": value} if value else {}) for value in severities]


@given(st.sampled_from(MONITORED), st.floats(0.1, 100), st.floats(0.1, 100))
def test_the_outcome_is_symmetric_in_time(definition, first, second):
    task = definition.audio_type.removesuffix("_a")
    visits = [create_visit(**{task: {definition.column: value}}) for value in (first, second)]
    outcomes = {compare_visits(v)[0].since_baseline.outcome for v in (visits, visits[::-1])}
    assert outcomes in ({"within_error"}, {"improved", "worsened"}, {"increased", "decreased"})


def test_a_relapse_is_worse_than_the_previous_visit():
    relapse = compare_visits(create_rated_visits(96, 4, 97))[-1]
    assert relapse.since_baseline.outcome == "within_error"
    assert relapse.since_previous.outcome == "worsened"


def test_all_measures_share_the_first_usable_visit_as_baseline():
    values = [
        {"f0_mean_hz": 200},
        {"cpps_db": 5},
        {"cpps_db": 15, "hnr_db": 8},
        {"cpps_db": 15, "hnr_db": 25},
    ]
    cpps, hnr = compare_visits([create_visit(vowel=item) for item in values])[-2:]
    assert (cpps.since_baseline.earlier_index, cpps.since_baseline.outcome) == (1, "improved")
    assert (hnr.since_baseline.outcome, hnr.since_previous.outcome) == (
        "not_comparable",
        "improved",
    )


@pytest.mark.parametrize(
    ("severities", "expected"),
    [
        ([50], None),
        ([None, 50], None),
        ([96, 4, 97], "worsened"),
        ([20, 32, 44], "worsened"),
        ([20, 22], "within_error"),
        ([20, None], "not_comparable"),
    ],
)
def test_severity_gives_the_overall_outcome(severities, expected):
    assert get_overall_outcome(create_rated_visits(*severities)) == expected


def test_sentences_of_another_text_are_not_compared():
    visits = create_rated_visits(20, 80)
    visits[1].text = "the north wind"
    assert "another text" in compare_visits(visits)[0].since_baseline.reason


@pytest.mark.parametrize(
    ("conditions", "cause"),
    [
        ({"decay_db": 15}, "reverberation"),
        ({"snr_db": 25}, "SNR has changed from 45 to 25"),
        ({"bandwidth_hz": 6000}, "bandwidth"),
        ({"decay_db": 26, "snr_db": 60, "bandwidth_hz": 24_000}, ""),
    ],
)
def test_other_conditions_leave_only_severity_and_pitch_comparable(conditions, cause):
    first = {"decay_db": 28, "snr_db": 45, "bandwidth_hz": 8000}
    visits = [
        create_visit(phrase=first | {"severity": 10, "cpps_db": 12, "f0_mean_hz": 200}),
        create_visit(phrase=first | conditions | {"severity": 60, "cpps_db": 6, "f0_mean_hz": 200}),
    ]
    severity, cpps, f0 = (change.since_baseline for change in compare_visits(visits))
    assert (severity.outcome, f0.outcome) == ("worsened", "within_error")
    assert cpps.outcome == ("not_comparable" if cause else "worsened")
    assert cause in cpps.reason


def test_severity_must_change_by_more_on_another_device():
    visits = create_rated_visits(20, 37)
    assert get_overall_outcome(visits) == "worsened"
    visits[0].annotations, visits[1].annotations = {"Device": "booth"}, {"Device": "phone"}
    assert get_overall_outcome(visits) == "not_comparable"
