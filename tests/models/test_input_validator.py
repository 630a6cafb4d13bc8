from dataclasses import replace

import numpy as np
import pytest

from avdd.experiment.training.validators import ValidatorRows, fit_input_validator
from avdd.features.channel_descriptors import (
    ARTICULATION_INDEX,
    CEPSTRAL_PEAK_INDEX,
    DESCRIPTOR_COUNT,
    DESCRIPTOR_GROUPS,
    LOG_F0_INDEX,
)
from avdd.models.declining import find_declines
from avdd.models.linear import LinearScorer, Scaler
from avdd.models.model import AudioTypeModel

ROOM_COLUMNS, DISORDER_COLUMNS = slice(20, 30), slice(30, 40)
LOWEST_HARMONIC_COLUMNS = np.flatnonzero(DESCRIPTOR_GROUPS == "low_frequency")[10:14]


def simulate_descriptors(rng, count, f0_hz=210, severity=0.0, reverberation=0.0):
    descriptors = rng.normal(0, 0.1, (count, DESCRIPTOR_COUNT))
    descriptors[:, LOG_F0_INDEX] += np.log(f0_hz)
    descriptors[:, LOWEST_HARMONIC_COLUMNS] += 4 * (100 < f0_hz < 150)
    descriptors[:, DISORDER_COLUMNS] += np.reshape(severity, (-1, 1))
    descriptors[:, ROOM_COLUMNS] += reverberation
    return descriptors


def create_rows(rng, count=400):
    is_pathological = np.arange(count) % 2 == 1
    descriptors = simulate_descriptors(rng, count, severity=is_pathological * rng.random(count))
    copies = descriptors + simulate_descriptors(rng, count, 1, reverberation=0.3)
    return ValidatorRows(
        descriptors, copies, np.full(count, "room"), is_pathological, np.arange(count)
    )


def get_reasons(validator, descriptors):
    features = np.zeros((len(descriptors), 1))
    scorer = LinearScorer(Scaler.fit(features), np.zeros(1), 0.0)
    submodel = AudioTypeModel(scorer, 1.0, 16000, np.inf, validator)
    errors = find_declines(submodel, "vowel_a", features, descriptors, np.ones(len(features)))
    return np.array([error.reason.value if error else "" for error in errors])


def test_a_room_is_declined_and_a_severe_disorder_is_not(rng):
    validator = fit_input_validator(create_rows(rng))
    assert np.mean(get_reasons(validator, simulate_descriptors(rng, 300, severity=1)) != "") < 0.04
    reverberant = simulate_descriptors(rng, 100, reverberation=0.3)
    assert np.mean(get_reasons(validator, reverberant) == "recording channel") > 0.95


def test_a_frequency_response_is_declined_in_either_direction(rng):
    def simulate_responses(count):
        offsets = np.zeros((count, DESCRIPTOR_COUNT))
        offsets[:, 3:27] = rng.normal(0, 1, (count, 6)).repeat(4, axis=1)
        return offsets

    rows = create_rows(rng)
    copies = rows.descriptors + simulate_responses(400)
    validator = fit_input_validator(replace(rows, copy_descriptors=copies))
    recordings = simulate_descriptors(rng, 100) + 0.3 * simulate_responses(100)
    assert np.mean(get_reasons(validator, recordings) == "recording channel") > 0.85


def test_a_vowel_with_spasms_gets_a_decision_and_speech_does_not(rng):
    validator = fit_input_validator(create_rows(rng))
    for articulation, is_wrong_task in ((2.0, False), (2.5, True)):
        descriptors = simulate_descriptors(rng, 20)
        descriptors[:, ARTICULATION_INDEX] = articulation
        assert set(get_reasons(validator, descriptors) == "wrong task") == {is_wrong_task}


def test_only_a_sound_with_a_speaking_pitch_gets_the_distance_allowance(rng):
    validator = fit_input_validator(create_rows(rng))
    descriptors = simulate_descriptors(rng, 2)
    descriptors[:, CEPSTRAL_PEAK_INDEX] = -1, -3
    without = replace(validator, pitch_allowance=0).compute_scores(descriptors)
    assert (without - validator.compute_scores(descriptors))[:, -1] == pytest.approx([0.3, 0])


@pytest.mark.parametrize("has_male_rows", [True, False])
def test_a_female_model_declines_male_voices(rng, has_male_rows):
    male_rows = simulate_descriptors(rng, 100, 110) if has_male_rows else None
    validator = fit_input_validator(create_rows(rng), "female", male_rows)
    assert np.mean(get_reasons(validator, simulate_descriptors(rng, 100, 110)) == "other sex") > 0.9
    assert np.mean(get_reasons(validator, simulate_descriptors(rng, 300)) != "") < 0.04


def test_under_ten_speakers_give_no_validator(rng):
    assert fit_input_validator(create_rows(rng, 9)) is None
