import errno
import io
import re
import uuid
from datetime import timedelta
from unittest.mock import Mock

import numpy as np
import pytest
import soundfile
import soxr
from django.conf import settings
from django.db import OperationalError
from django.test import Client
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st
from web_support import STEPS, encode_audio, synthesize_recording

from avdd.clinic.assessment.results import VisitResult
from avdd.clinic.web import invitations, limits
from avdd.clinic.web.measurement import convert_upload
from avdd.clinic.web.models import AuditEvent, Invitation, Recording, Visit
from avdd.clinic.web.protocol import get_language_choices, load_messages

VOWEL, SAMPLE_RATE = soundfile.read(io.BytesIO(synthesize_recording("vowel_a")))
NOISE = np.random.default_rng(0).normal(0, 0.03, len(VOWEL))
ZEROS = encode_audio(np.zeros(3 * SAMPLE_RATE), SAMPLE_RATE)


def list_files():
    directories = [settings.DATA_DIRECTORY / name for name in ("recordings", "tmp")]
    return [path for directory in directories for path in directory.rglob("*") if path.is_file()]


def test_finished_visit_is_analyzed(site, patient):
    visit = site.invite(patient).record_visit()
    site.run_jobs()
    visit.refresh_from_db()
    assert (visit.status, visit.self_rating, visit.source) == ("analyzed", 5, "home")
    assert len(VisitResult.from_json(visit.result).get_tasks("vowel_a")) == 3


def test_nothing_is_stored_before_consent(site, patient):
    assert site.invite(patient).upload("silence").json()["error"] == "no_consent"
    assert list_files() == []


def test_consent_keeps_text_as_shown(site, patient):
    site.clinic.texts = {"es": {"consent": "Texto propio"}}
    site.clinic.save()
    assert "Texto propio" in Client().get("/record/es/").text
    site.invite(patient).give_consent("no", "es")
    visit = patient.visits.get()
    assert (visit.consent_text, visit.has_research_consent) == ("Texto propio", False)


def test_state_lists_missing_steps(site, patient):
    recorder = site.invite(patient, ["glide"])
    recorder.give_consent()
    recorder.upload("silence")
    recorder.upload("vowel_a_1")
    missing_steps = recorder.get_state().json()["missing_steps"]
    assert missing_steps == ["vowel_a_2", "vowel_a_3", "phrase", "glide"]


def test_incomplete_visit_cannot_finish(recorder):
    assert recorder.finish().status_code == 409


def test_repeated_request_adds_one_recording(recorder):
    upload_id = uuid.uuid4()
    replies = [recorder.upload("vowel_a_1", upload_id=upload_id).json() for _ in range(2)]
    assert replies[0] == replies[1]
    assert (Recording.objects.count(), len(list_files())) == (1, 1)


def test_recording_again_excludes_earlier_recording(recorder):
    recorder.upload("silence")
    recorder.upload("silence")
    assert list(Recording.objects.values_list("is_included", flat=True)) == [False, True]


@pytest.mark.parametrize(
    ("samples", "problem"),
    [
        (np.clip(6 * VOWEL, -1, 1), "clipped"),
        (VOWEL + NOISE, "too_noisy"),
        (np.concatenate([VOWEL[: 3 * SAMPLE_RATE // 2], VOWEL[:4000]]), "short_vowel"),
        (np.zeros(len(VOWEL)), "silent"),
        (soxr.resample(soxr.resample(VOWEL, 2, 1), 1, 2), "narrow_band"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_faulty_vowel_gets_its_advice(recorder, samples, problem):
    reply = recorder.upload("vowel_a_1", encode_audio(samples, SAMPLE_RATE)).json()
    assert (reply["is_accepted"], reply["problems"][0]) == (False, problem)
    assert problem in load_messages("en")["problems"]


def test_silence_gives_noise_level_of_later_recordings(recorder):
    recorder.upload("silence", encode_audio(NOISE, SAMPLE_RATE))
    vowel = encode_audio(VOWEL[SAMPLE_RATE:-SAMPLE_RATE], SAMPLE_RATE)
    assert "too_noisy" in recorder.upload("vowel_a_1", vowel).json()["problems"]


def test_third_failure_can_be_sent_anyway(recorder):
    statuses = []
    for _ in range(3):
        recorder.upload("vowel_a_1", ZEROS, upload_id := uuid.uuid4())
        statuses.append(recorder.client.post(f"/api/recordings/{upload_id}/accept").status_code)
    assert statuses == [409, 409, 200]
    assert "vowel_a_1" not in recorder.get_state().json()["missing_steps"]


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"<html>",
        synthesize_recording("phrase")[:9000],
        encode_audio(np.zeros(91 * 8000), 8000),
    ],
    ids=["empty", "text", "truncated", "too_long"],
)
def test_bad_upload_is_refused(recorder, content):
    response = recorder.upload("phrase", content)
    assert (response.status_code, response.json()["error"]) == (422, "unreadable")
    assert list_files() == []


@given(st.binary(min_size=1, max_size=8), st.integers(0, 44))
def test_corrupt_header_is_no_server_error(recorder, monkeypatch, patch, offset):
    monkeypatch.setattr(limits, "MAX_UPLOADS_PER_MINUTE", 1000)
    content = bytearray(synthesize_recording("vowel_a")[:40_000])
    content[offset : offset + len(patch)] = patch
    assert recorder.upload("vowel_a_1", bytes(content)).status_code in (200, 422)


@given(st.integers(0, 2**32), st.sampled_from([8000, 44_100, 48_000]), st.floats(0.01, 3))
def test_conversion_keeps_waveform(seed, sample_rate, peak):
    samples = np.random.default_rng(seed).uniform(-peak, peak, 2000)
    audio = convert_upload(encode_audio(samples, sample_rate), None)
    stored, stored_rate = soundfile.read(io.BytesIO(audio.flac))
    assert stored_rate == sample_rate
    np.testing.assert_allclose(stored, samples / max(np.abs(samples).max(), 1), atol=2**-22)


@pytest.mark.parametrize(
    ("limit", "value", "status"),
    [
        ("MAX_RECORDER_BYTES", 1000, 413),
        ("MAX_RECORDINGS_PER_VISIT", 1, 409),
        ("MAX_UPLOADS_PER_MINUTE", 1, 429),
        ("MIN_FREE_BYTES", 10**18, 507),
    ],
)
def test_limit_refuses_upload(recorder, monkeypatch, limit, value, status):
    recorder.upload("silence")
    monkeypatch.setattr(limits, limit, value)
    assert recorder.upload("vowel_a_1").status_code == status
    assert len(list_files()) == 1


@pytest.mark.parametrize(
    ("target", "error"),
    [
        ("os.fsync", OSError(errno.ENOSPC, "No space left on device")),
        ("avdd.clinic.web.views.recorder.log_event", OperationalError("database or disk is full")),
    ],
)
def test_full_disk_leaves_nothing_half_written(recorder, monkeypatch, target, error):
    with monkeypatch.context() as patch:
        patch.setattr(target, Mock(side_effect=error))
        assert recorder.upload("silence").status_code == 507
    assert (Recording.objects.count(), list_files()) == (0, [])
    assert recorder.upload("silence").json()["is_accepted"]


def test_used_link_adds_nothing(site, patient):
    recorder = site.invite(patient)
    recorder.record_visit()
    for response in (recorder.get_state(), recorder.give_consent(), recorder.upload("phrase")):
        assert (response.status_code, response.json()["error"]) == (410, "used_link")


def test_expired_link_is_refused(recorder):
    Invitation.objects.update(expires_at=timezone.now())
    assert recorder.upload("silence").json()["error"] == "expired_link"


def test_revoked_link_is_refused(site, recorder):
    site.client.post(f"/invitations/{recorder.invitation.pk}/revoke/")
    assert recorder.upload("silence").json()["error"] == "expired_link"


def test_token_is_stored_only_as_hash(recorder):
    recorder.upload("silence")
    rows = [*Invitation.objects.values(), *AuditEvent.objects.values()]
    assert len(bytes.fromhex(recorder.token)) >= 16
    assert recorder.token not in str(rows)


def test_score_needs_clinic_setting(site, patient):
    recorder = site.invite(patient)
    recorder.record_visit()
    assert recorder.client.get("/api/score").status_code == 403
    site.clinic.shows_score = True
    site.clinic.save()
    assert recorder.client.get("/api/score").json() == {"is_pending": True, "score": None}
    Invitation.objects.update(completed_at=timezone.now() - timedelta(minutes=16))
    assert recorder.client.get("/api/score").status_code == 403


@pytest.mark.parametrize(
    ("steps", "statuses", "link_status"),
    [(["silence"], [], 200), (["vowel_a_1"], ["analyzed"], 200), (STEPS, ["analyzed"], 410)],
)
def test_abandoned_visit_is_closed(site, recorder, steps, statuses, link_status):
    for step in steps:
        recorder.upload(step)
    invitations.close_abandoned_visits()
    assert Visit.objects.get().status == "recording"
    Visit.objects.update(created_at=timezone.now() - timedelta(hours=13))
    invitations.close_abandoned_visits()
    site.run_jobs()
    assert list(Visit.objects.values_list("status", flat=True)) == statuses
    assert recorder.get_state().status_code == link_status


def test_patient_who_gave_up_reaches_worklist(site, patient, recorder):
    recorder.upload("vowel_a_1", ZEROS)
    Visit.objects.update(created_at=timezone.now() - timedelta(hours=13))
    invitations.close_abandoned_visits()
    site.run_jobs()
    assert patient.worklist_items.get().get_reason_display() == "Could not be analysed"


def list_placeholders(messages):
    if isinstance(messages, dict):
        return {key: list_placeholders(value) for key, value in messages.items()}
    return sorted(re.findall(r"{\w+}", str(messages)))


@pytest.mark.parametrize("language", sorted(get_language_choices().keys() - {"en"}))
def test_catalog_has_every_english_message(language):
    assert list_placeholders(load_messages(language)) == list_placeholders(load_messages("en"))
