import io
from html.parser import HTMLParser
from unittest.mock import Mock

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from web_support import encode_audio, synthesize_recording

from avdd.clinic.assessment import results
from avdd.clinic.assessment.changes import compare_visits
from avdd.clinic.web import history, jobs
from avdd.clinic.web.isolation import WorkerError, WorkerTimeoutError
from avdd.clinic.web.models import Recording, Visit, WorklistItem

VOWEL = synthesize_recording("vowel_a")


class FormReader(HTMLParser):
    """Collects the values that a browser would send for the inputs of `html`."""

    def __init__(self, html):
        super().__init__()
        self.values = {}
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        if tag == "input" and attributes.get("type") != "checkbox":
            self.values[attributes["name"]] = attributes.get("value", "")
        elif tag == "input" and "checked" in attributes:
            self.values[attributes["name"]] = "on"


def read_form(site, visit):
    return FormReader(site.client.get(f"/visits/{visit.pk}/").text).values


def submit_form(site, visit, values=None, **edits):
    """`edits` has "_" for the "-" of a recording's fields."""
    edits = {k.replace("_", "-", k.startswith("recording")): v for k, v in edits.items()}
    response = site.client.post(f"/visits/{visit.pk}/", (values or read_form(site, visit)) | edits)
    site.run_jobs()
    visit.refresh_from_db()
    return response


@pytest.fixture
def visit(site, patient):
    """Recording 1 is its vowel, and recording 2 its sentences."""
    return site.add_visit(patient)


def test_review_stores_ratings(site, visit):
    ratings = {"rating_CAPE-V_severity": "42.5", "rating_GRBAS_grade": "0"}
    submit_form(site, visit, action="review", notes="Hoarse", **ratings)
    assert (visit.ratings, visit.notes) == ({"CAPE-V severity": 42.5, "GRBAS grade": 0}, "Hoarse")
    assert (visit.reviewed_by, visit.revision) == (site.clinician, 1)
    assert not WorklistItem.objects.exists()


def test_removed_questionnaire_keeps_its_score(site, visit):
    Visit.objects.update(ratings={"RSI": 12})
    submit_form(site, visit, action="save")
    assert visit.ratings == {"RSI": 12}


def test_invalid_rating_keeps_typed_notes(site, visit):
    response = submit_form(site, visit, action="review", notes="Typed", rating_GRBAS_grade="4")
    assert "Typed</textarea>" in response.text
    assert (visit.notes, visit.reviewed_at) == ("", None)


def test_edited_segment_is_measured_exactly(site, visit):
    submit_form(
        site,
        visit,
        action="review",
        recording1_vowel_a_start0="1.25",
        recording1_vowel_a_end0="3.5",
    )
    assert history.load_result(visit).get_tasks("vowel_a")[0].segment == (1.25, 3.5)
    assert visit.reviewed_at is None


def test_automatic_segment_can_be_restored(site, visit):
    original_result = visit.result
    submit_form(site, visit, recording1_vowel_a_start0="1.25", recording1_vowel_a_end0="3.5")
    submit_form(site, visit, recording1_is_automatic="on")
    assert visit.result == original_result


@pytest.mark.parametrize(("start", "end"), [("2", "1"), ("1", ""), ("1", "99"), ("nan", "2")])
def test_invalid_segment_is_refused(site, visit, start, end):
    response = submit_form(
        site, visit, recording1_vowel_a_start0=start, recording1_vowel_a_end0=end
    )
    assert "Nothing was saved" in response.text
    assert Recording.objects.get(pk=1).segments == []


def test_excluded_recording_is_not_measured(site, visit):
    submit_form(site, visit, recording1_is_included="")
    assert history.load_result(visit).get_value("vowel_a", "cpps_db") is None


def test_result_arriving_during_review_is_no_edit(site, patient):
    site.upload(patient, vowel_a=VOWEL)
    visit = patient.visits.get()
    values = read_form(site, visit)
    site.run_jobs()
    submit_form(site, visit, values, notes="Typed while waiting")
    assert (visit.notes, visit.revision) == ("Typed while waiting", 1)


def test_stale_form_cannot_undo_other_edit(site, visit):
    stale_values = read_form(site, visit)
    submit_form(site, visit, recording1_is_included="")
    assert "edited meanwhile" in submit_form(site, visit, stale_values, action="review").text
    assert not Recording.objects.get(pk=1).is_included


def test_stale_form_cannot_replace_colleague_notes(site, visit):
    stale_values = read_form(site, visit)
    submit_form(site, visit, notes="Saved first")
    page = submit_form(site, visit, stale_values, notes="Typed later").text
    assert visit.notes == "Saved first"
    assert "Saved first" in page
    assert "Typed later</textarea>" in page


def test_earlier_visit_plays_beside_later_one(site, patient, visit):
    later_visit = site.add_visit(patient, 6, date="2026-02-12")
    assert "/recordings/1/audio" in site.client.get(f"/visits/{later_visit.pk}/").text


def test_other_text_is_not_compared(site, patient, visit):
    site.add_visit(patient, 6, date="2026-02-12", text="es")
    changes = compare_visits(history.load_history(patient).visits)
    outcomes = {c.since_baseline.outcome for c in changes if c.definition.audio_type == "phrase"}
    assert outcomes == {"not_comparable"}
    assert "not been validated on other texts" in site.client.get(f"/patients/{patient.pk}/").text


@given(st.integers(0, 200_000) | st.none(), st.integers(0, 200_000))
def test_range_request_returns_that_slice(site, visit, first, last):
    content = Recording.objects.get(pk=1).absolute_path.read_bytes()
    expected = (
        content[max(len(content) - last, 0) :] if first is None else content[first : last + 1]
    )
    headers = {"Range": f"bytes={'' if first is None else first}-{last}"}
    response = site.client.get("/recordings/1/audio", headers=headers)
    assert (response.status_code, response.content) == (206 if expected else 416, expected)


def test_one_unreadable_file_refuses_whole_upload(site, patient):
    page = site.upload(patient, vowel_a=VOWEL, phrase=b"no audio").text
    assert "phrase.wav: unreadable" in page
    assert not Visit.objects.exists()


def test_differing_channels_need_channel(site, patient):
    samples, sample_rate = soundfile.read(io.BytesIO(VOWEL))
    stereo = encode_audio(np.column_stack([samples, samples[::-1]]), sample_rate)
    assert "channels differ" in site.upload(patient, vowel_a=stereo).text


def test_upgrade_measures_again_before_comparing(site, patient, visit):
    site.add_visit(patient, 6, date="2026-02-12")
    assert jobs.enqueue_outdated_visits() == 0
    Visit.objects.filter(pk=visit.pk).update(method_version="0", result="an older format")
    assert jobs.enqueue_outdated_visits() == 1
    assert history.load_history(patient).visits == []
    assert "is being analysed" in site.client.get(f"/patients/{patient.pk}/").text
    site.run_jobs()
    assert len(history.load_history(patient).visits) == 2


def test_new_visit_precedes_other_patients_upgrade(site, visit):
    submit_form(site, visit, action="review")
    Visit.objects.update(method_version="0")
    jobs.enqueue_outdated_visits()
    site.upload(site.add_patient("Other"), date="2026-02-12", vowel_a=VOWEL)
    jobs.run_next_job(site.worker)
    assert list(Visit.objects.values_list("status", flat=True)) == ["pending", "analyzed"]


@pytest.mark.parametrize(
    ("error", "attempt_count"), [(WorkerError("killed"), 5), (WorkerTimeoutError("timeout"), 1)]
)
def test_failing_analysis_reaches_worklist(site, patient, error, attempt_count):
    site.upload(patient, vowel_a=VOWEL)
    site.worker = Mock(call=Mock(side_effect=error))
    site.run_jobs()
    item = WorklistItem.objects.get()
    assert (item.get_reason_display(), item.detail) == ("Could not be analysed", str(error))
    assert site.worker.call.call_count == attempt_count
    assert "could not be analysed" in site.client.get(f"/patients/{patient.pk}/").text


def test_result_of_older_revision_is_discarded(site, patient):
    site.upload(patient, vowel_a=VOWEL)

    def edit_during_analysis(*_, timeout):
        jobs.enqueue_visit(Visit.objects.get())
        return results.VisitResult()

    jobs.run_next_job(Mock(call=edit_during_analysis))
    assert Visit.objects.get().status == "pending"
