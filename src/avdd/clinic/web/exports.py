"""ZIP files of one patient's data, and of a pseudonymous corpus for the experiment."""

import io
import itertools
import json
import zipfile
from collections.abc import Iterator
from typing import IO, Any

import pandas as pd
import soundfile
from django.db.models import QuerySet
from django.forms import model_to_dict

from avdd.clinic.assessment.results import VisitResult
from avdd.clinic.web import history
from avdd.clinic.web.models import Patient, Recording, Visit
from avdd.core.io import format_csv

_PATIENT_FIELDS = [
    *("name", "record_number", "birth_date", "sex", "label", "diagnosis", "email", "language"),
    "has_research_consent",
]
_VISIT_FIELDS = [
    *("date", "source", "status", "language", "sentences", "self_rating", "ratings", "notes"),
    *("consent_text", "research_text", "has_research_consent", "created_at", "reviewed_at"),
]
_RECORDING_FIELDS = ["audio_type", "is_included", "segments", "problems", "capture", "created_at"]
_RESEARCH_COLUMNS = [
    "path",
    "speaker",
    "label",
    "diagnosis",
    "gender",
    "age",
    "audio_type",
    "visit",
]
_RESEARCH_AUDIO_TYPES = ("vowel_a", "phrase")
_MAX_EXPORTED_AGE = 90  # higher ages are rare enough to identify a person
_RESEARCH_CONFIG = """\
datasets: [clinic]
corpora:
  clinic: {kind: table, path: recordings.csv}
"""


def write_patient_export(patient: Patient, file: IO[bytes]) -> None:
    """Write patient.json, measures.csv and every recording of `patient` to `file`."""
    visit_entries, measure_rows = [], []
    with zipfile.ZipFile(file, "w") as archive:
        for visit in patient.visits.all():
            result = history.load_result(visit)
            recording_entries = []
            for recording in visit.recordings.all():
                name = f"audio/{visit.date}-{recording.pk}-{recording.audio_type}.flac"
                archive.write(recording.absolute_path, name)
                recording_entries.append(
                    {"file": name} | model_to_dict(recording, _RECORDING_FIELDS)
                )
                row_start = {"file": name, "speaker": patient.name, "date": visit.date}
                measure_rows += [row_start | row for row in _get_measure_rows(result, recording)]
            visit_entries.append(
                model_to_dict(visit, _VISIT_FIELDS) | {"recordings": recording_entries}
            )
        document = model_to_dict(patient, _PATIENT_FIELDS) | {"visits": visit_entries}
        text = json.dumps(document, indent=2, default=str, ensure_ascii=False)
        archive.writestr("patient.json", text)
        archive.writestr("measures.csv", format_csv(pd.DataFrame(measure_rows)))


def _get_measure_rows(result: VisitResult | None, recording: Recording) -> Iterator[dict[str, Any]]:
    file = history.get_file_result(result, recording)
    for task in file.tasks if file else []:
        start, end = task.segment or (None, None)
        reason = "; ".join(remark.message for remark in task.reasons)
        yield {"audio_type": task.audio_type, "start": start, "end": end, "reason": reason} | (
            task.values
        )


def get_research_visits() -> QuerySet[Visit]:
    """Return the analysed visits of labelled patients who agree to research.

    A visit at which the patient declined stays out, even if they agreed later.
    """
    visits = Visit.objects.filter(status=Visit.Status.ANALYZED, patient__has_research_consent=True)
    return visits.exclude(has_research_consent=False).exclude(patient__label="")


def write_research_export(file: IO[bytes]) -> None:
    """Write the measured segments of `get_research_visits()`, a table and a config to `file`."""
    rows = []
    visits = get_research_visits().select_related("patient").order_by("patient__pseudonym", "date")
    with zipfile.ZipFile(file, "w") as archive:
        for patient, patient_visits in itertools.groupby(visits.iterator(), lambda v: v.patient):
            speaker = f"P{patient.pseudonym.hex[:12]}"
            gender = patient.sex if patient.sex in ("female", "male") else ""
            for visit_number, visit in enumerate(patient_visits, 1):
                age = patient.get_age(visit.date)
                age_text = "" if age is None else str(min(age, _MAX_EXPORTED_AGE))
                for index, (audio_type, content) in enumerate(_cut_segments(visit), 1):
                    path = f"audio/{speaker}/{visit_number}-{index}-{audio_type}.flac"
                    archive.writestr(path, content)
                    labels = patient.label, patient.diagnosis
                    rows.append(
                        (path, speaker, *labels, gender, age_text, audio_type, visit_number)
                    )
        archive.writestr(
            "recordings.csv", format_csv(pd.DataFrame(rows, columns=_RESEARCH_COLUMNS))
        )
        archive.writestr("config.yaml", _RESEARCH_CONFIG)


def _cut_segments(visit: Visit) -> Iterator[tuple[str, bytes]]:
    """Yield the audio type and FLAC bytes of each segment; the rest of a file may hold names."""
    result = history.load_result(visit)
    for recording in visit.recordings.filter(is_included=True):
        file = history.get_file_result(result, recording)
        for task in file.tasks if file else []:
            if task.segment and task.audio_type in _RESEARCH_AUDIO_TYPES:
                sample_rate = recording.capture["sample_rate"]
                start, stop = (round(seconds * sample_rate) for seconds in task.segment)
                samples, _ = soundfile.read(recording.absolute_path, start=start, stop=stop)
                buffer = io.BytesIO()
                soundfile.write(buffer, samples, sample_rate, "PCM_24", format="FLAC")
                yield task.audio_type, buffer.getvalue()
