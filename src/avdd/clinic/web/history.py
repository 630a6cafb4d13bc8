"""A patient's stored results, in the terms of the assessment package, and the worklist."""

from dataclasses import dataclass

from django.template.defaultfilters import pluralize

from avdd.clinic.assessment import results
from avdd.clinic.assessment.changes import get_overall_outcome
from avdd.clinic.assessment.references import find_flags, get_screening_decision
from avdd.clinic.web.models import Patient, Recording, Visit, WorklistItem

SELF_RATING_LABEL = "Patient's own rating (0 to 10)"


@dataclass(frozen=True)
class History:
    """The visits of a patient that can be compared, oldest first.

    It ends before the first visit that waits for analysis, which may be the baseline.

    Attributes:
        rows: The database rows.
        visits: The same visits, as the assessment package takes them.
        is_complete: Whether no visit waits.
    """

    rows: list[Visit]
    visits: list[results.Visit]
    is_complete: bool

    def get_visits_until(self, row: Visit) -> list[results.Visit]:
        """Return `visits` up to and including `row`; none if `row` is not in `rows`."""
        return self.visits[: self.rows.index(row) + 1] if row in self.rows else []


def get_method_version(is_rated: bool) -> str:
    """Return the current method's version, with or without the severity model."""
    return f"{results.METHOD_VERSION}{'' if is_rated else ' without severity'}"


def load_result(visit: Visit) -> results.VisitResult | None:
    """Return the current result of `visit`, or None if it has none."""
    if visit.status != Visit.Status.ANALYZED:
        return None
    return results.VisitResult.from_json(visit.result)


def load_history(patient: Patient) -> History:
    """Return the history of `patient`."""
    rows, visits = [], []
    for row in patient.visits.defer("consent_text", "research_text"):
        if row.status == Visit.Status.PENDING:
            return History(rows, visits, is_complete=False)
        if result := load_result(row):
            rows.append(row)
            visits.append(_describe_visit(patient, row, result))
    return History(rows, visits, is_complete=True)


def _describe_visit(patient: Patient, row: Visit, result: results.VisitResult) -> results.Visit:
    numbers = dict(sorted(row.ratings.items()))
    if row.self_rating is not None:
        numbers[SELF_RATING_LABEL] = row.self_rating
    annotations = {name: f"{value:g}" for name, value in numbers.items()}
    return results.Visit(
        result,
        date=row.date.isoformat(),
        sex=patient.sex if patient.sex in ("female", "male") else "",
        age=patient.get_age(row.date),
        text=" ".join(row.sentences.split()),
        language=row.language,
        annotations=annotations | ({"Notes": row.notes} if row.notes else {}),
    )


def build_requests(visit: Visit) -> list[results.RecordingRequest]:
    """Return a request for each included recording of `visit`, or for each of its segments."""
    return [
        results.RecordingRequest(recording.absolute_path, audio_type, start, end, recording.name)
        for recording in visit.recordings.filter(is_included=True)
        for audio_type, start, end in recording.segments or [(recording.audio_type, None, None)]
    ]


def get_file_result(
    result: results.VisitResult | None, recording: Recording
) -> results.FileResult | None:
    """Return the part of `result` that belongs to `recording`, if it was analysed."""
    files = result.files if result else []
    return next((file for file in files if file.name == recording.name), None)


def update_worklist(patient: Patient) -> None:
    """Give each analysed visit of `patient` that is not reviewed its item on the worklist."""
    history = load_history(patient)
    for index, row in enumerate(history.rows):
        if row.reviewed_at is None:
            add_worklist_item(row, *_classify_visit(history.visits[: index + 1]))


def add_worklist_item(visit: Visit, reason: WorklistItem.Reason, detail: str) -> None:
    """Create or replace the worklist item of `visit`."""
    fields = {"reason": reason, "detail": detail, "created_at": visit.created_at}
    WorklistItem.objects.update_or_create(fields, visit=visit, patient_id=visit.patient_id)


def _classify_visit(visits: list[results.Visit]) -> tuple[WorklistItem.Reason, str]:
    """Return the worklist's reason and detail for the last of `visits`."""
    result, outcome = visits[-1].result, get_overall_outcome(visits)
    if not result.is_usable:
        reasons = [r.message for file in result.files for t in file.tasks for r in t.reasons]
        return WorklistItem.Reason.NOT_ANALYZED, next(iter(reasons), "")
    details: list[str] = []
    if outcome != "worsened":
        details.append(outcome.replace("_", " ") if outcome else "first visit")
    if (severity := result.get_value("phrase", "severity")) is not None:
        details.append(f"estimated severity {severity:.0f}")
    if flag_count := len(find_flags(visits[-1])):
        details.append(f"{flag_count} measure{pluralize(flag_count)} outside the healthy range")
    detail = ", ".join(details)
    if outcome == "worsened":
        return WorklistItem.Reason.WORSENED, detail
    if get_screening_decision(visits[-1]):
        return WorklistItem.Reason.SCREENED_POSITIVE, detail
    return WorklistItem.Reason.NEW_VISIT, detail
