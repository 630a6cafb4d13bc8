from pathlib import Path

import numpy as np
import pytest
from clinical_support import create_visit
from hypothesis import given
from hypothesis import strategies as st

import avdd
from avdd.clinic.assessment.definitions import MEASURE_DEFINITIONS
from avdd.clinic.assessment.references import (
    find_cutoff,
    find_flags,
    fit_intervals,
    get_screening_decision,
)
from avdd.clinic.assessment.results import VisitResult

DEFINITIONS = {definition.key: definition for definition in MEASURE_DEFINITIONS}
PROTOCOL = {"index_speech_seconds": 3, "index_vowel_seconds": 3, "index_bandwidth_hz": 22_050}


def list_flags(**arguments):
    flags = find_flags(create_visit(**arguments))
    return [(flag.definition.column, flag.direction) for flag in flags]


@pytest.mark.parametrize(
    ("sex", "expected"), [("male", [("f0_mean_hz", "above")]), ("female", []), ("", [])]
)
def test_pitch_is_judged_by_sex(sex, expected):
    assert list_flags(phrase={"f0_mean_hz": 240}, sex=sex) == expected


@pytest.mark.parametrize(
    ("conditions", "age", "is_flagged"),
    [
        ({"snr_db": 45, "decay_db": 28, "bandwidth_hz": 8000}, 40, True),
        ({}, 9, False),
        ({"snr_db": 24}, 40, False),
        ({"decay_db": 12}, 40, False),
        ({"bandwidth_hz": 5512}, 40, False),
    ],
)
def test_no_flag_is_given_outside_the_scope(conditions, age, is_flagged):
    assert bool(list_flags(phrase={"cpps_db": 4, **conditions}, age=age)) == is_flagged


def test_avqi_is_flagged_at_the_common_bandwidth():
    reference = fit_intervals([create_visit(phrase={"avqi": 2})] * 20)
    assert list_flags(phrase={"avqi": 2.2}, reference=reference) == [("avqi", "above")]
    assert not list_flags(phrase={"avqi": 2.2, "avqi_bandwidth_shift": -0.3}, reference=reference)


@given(st.integers(0, 1000))
def test_an_interval_spares_new_healthy_speakers(seed):
    fitted, new = np.random.default_rng(seed).lognormal(3, 0.2, (2, 200))
    (interval,) = fit_intervals([create_visit(vowel={"hnr_db": value}) for value in fitted])
    assert interval.upper is None
    assert np.mean(new < interval.lower) < 0.1 < np.mean(new < np.median(fitted))


@pytest.mark.parametrize(
    ("column", "language", "deviation", "expected"),
    [
        ("avqi", "en", {}, 1.17),
        ("avqi", "nl", {}, 2.43),
        ("abi", "nl", {}, None),
        ("avqi", "en", {"index_speech_seconds": 6}, None),
        ("avqi", "en", {"index_bandwidth_hz": 8000}, None),
        ("cpps_db", "en", {}, None),
    ],
)
def test_a_cutoff_is_shown_only_under_its_protocol(column, language, deviation, expected):
    visit = create_visit(phrase={column: 2} | PROTOCOL | deviation, language=language)
    cutoff = find_cutoff(visit, DEFINITIONS["phrase", column])
    assert (cutoff and cutoff.value) == expected


def test_a_clinics_own_speakers_replace_the_built_in_intervals(measured_paths):
    Path("healthy").mkdir()
    for index in range(20):
        Path(f"healthy/{index}.wav").write_text(str(20 + index / 10))
    Path("ann.wav").write_text("18")
    with pytest.raises(avdd.AvddError, match="has 0 adults"):
        avdd.assess("ann.wav", reference="reference", severity=False)
    avdd.assess("healthy", "reference", severity=False)
    for reference, expected in ((None, ""), ("reference", "cpps_db")):
        rows = avdd.assess("ann.wav", reference=reference, severity=False)
        assert rows.outside_reference.tolist() == [expected]


@pytest.mark.parametrize(("snr_db", "age", "expected"), [(24, 40, True), (45, 9, None)])
def test_screening_has_the_scope_of_the_severity(monkeypatch, snr_db, age, expected):
    monkeypatch.setattr(VisitResult, "is_screen_positive", True)
    visit = create_visit(phrase={"severity": 80, "cpps_db": 4, "snr_db": snr_db}, age=age)
    assert get_screening_decision(visit) is expected
