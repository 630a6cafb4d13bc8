"""A visit's page: playback, segments, the clinician's ratings, and uploaded files."""

import hashlib
import re
from dataclasses import dataclass
from typing import Any

from django.contrib import messages
from django.core.files.uploadedfile import UploadedFile
from django.http import FileResponse, Http404, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import redirect, render
from django.utils import timezone

from avdd.audio.base import UnusableAudioError
from avdd.clinic.assessment import page
from avdd.clinic.assessment.results import FileResult
from avdd.clinic.web import history, jobs, limits, measurement, storage
from avdd.clinic.web.access import Request, get_patient, get_recording, get_visit, log_event
from avdd.clinic.web.forms import RecordingForm, ReviewForm, UploadForm, get_form_data
from avdd.clinic.web.isolation import WorkerError
from avdd.clinic.web.models import Recording, Visit, WorklistItem
from avdd.clinic.web.protocol import AUDIO_TYPE_LABELS

_MAX_RANGE_BYTES = 8_000_000
_CONFLICT_MESSAGE = (
    "The visit was edited meanwhile. Its saved ratings and notes stand with the results; "
    "save again to replace them with yours."
)
_SUMMARY_TEMPLATES = {
    "f0_mean_hz": "F0 {:.0f} Hz",
    "cpps_db": "CPPS {:.1f} dB",
    "snr_db": "SNR {:.0f} dB",
}


@dataclass(frozen=True)
class Player:
    """A recording as the page shows it, with its result and the form that edits it."""

    recording: Recording
    file: FileResult | None
    form: RecordingForm

    @property
    def label(self) -> str:
        """The task's name."""
        return AUDIO_TYPE_LABELS[self.recording.audio_type]

    @property
    def is_primary(self) -> bool:
        """Whether it is a recording of the voice that counts."""
        return self.recording.is_included and self.recording.audio_type != "silence"

    @property
    def summary(self) -> str:
        """The values by which an outlying repetition is recognized."""
        values = self.file.tasks[0].values if self.file and len(self.file.tasks) == 1 else {}
        return "".join(
            f" · {template.format(values[column])}"
            for column, template in _SUMMARY_TEMPLATES.items()
            if column in values
        )

    @property
    def has_spectrogram(self) -> bool:
        """Whether an analysis has drawn the recording."""
        return self.recording.spectrogram_path.exists()

    @property
    def remarks(self) -> list[str]:
        """Why values are missing and what limits them; without a result, what the check found."""
        if self.file is None:
            return [code.replace("_", " ") for code in self.recording.problems]
        remarks = [remark for task in self.file.tasks for remark in (*task.reasons, *task.notes)]
        return [*dict.fromkeys(remark.message for remark in remarks)]


def _create_players(visit: Visit, data: Any = None) -> list[Player]:
    result = history.load_result(visit)
    players = []
    for recording in visit.recordings.all():
        file = history.get_file_result(result, recording)
        measured = [[t.audio_type, *t.segment] for t in file.tasks if t.segment] if file else []
        players.append(Player(recording, file, RecordingForm(data, recording, measured)))
    return players


def show_visit(request: Request, visit_id: int) -> HttpResponse:
    """Show a visit. A POST saves its ratings and segments together, so that neither is lost."""
    visit = get_visit(request, visit_id)
    data = get_form_data(request) if visit.status != Visit.Status.RECORDING else None
    form = ReviewForm(data, visit, request.clinic)
    players = _create_players(visit, data)
    if all([form.is_valid(), *(player.form.is_valid() for player in players)]):
        if request.POST.get("version") == _get_edit_version(visit):
            return _save_visit(request, visit, form, players)
        form.add_error(None, _CONFLICT_MESSAGE)
        players = _create_players(visit)
    visits = history.load_history(visit.patient).get_visits_until(visit)
    pending_visit = None if visits else _find_blocking_visit(visit)
    context = {
        "visit": visit,
        "patient": visit.patient,
        "form": form,
        "players": players,
        "version": _get_edit_version(visit),
        "has_errors": data is not None,
        "verdict": page.render_sections(visits, ["status"]) if visits else "",
        "measures": page.render_sections(visits, ["ratings", "measures"]) if visits else "",
        "pending_visit": pending_visit,
        "secondary_count": sum(not player.is_primary for player in players),
        **_get_comparison(request, visit),
    }
    log_event(request, "visit viewed", visit.patient_id, f"visit {visit.pk}")
    return render(request, "visit.html", context)


def _get_edit_version(visit: Visit) -> str:
    """Return a digest that changes whenever somebody saves an edit of `visit`."""
    state = visit.revision, sorted(visit.ratings.items()), visit.notes
    return hashlib.sha256(repr(state).encode()).hexdigest()


def _find_blocking_visit(visit: Visit) -> Visit | None:
    """Return the pending visit, this or an earlier one, for which its results wait."""
    if visit.status in (Visit.Status.RECORDING, Visit.Status.FAILED):
        return None
    jobs.prioritize_patient(visit.patient_id)
    if visit.status == Visit.Status.PENDING:
        return visit
    return visit.patient.visits.filter(status=Visit.Status.PENDING).first()


def _get_comparison(request: Request, visit: Visit) -> dict[str, Any]:
    """Return the visit that plays beside `visit`: the query's `compare`, or an adjacent one."""
    visits = list(visit.patient.visits.defer("result"))
    index = visits.index(visit)
    chosen = [other for other in visits if str(other.pk) == request.GET.get("compare")]
    compared = next(iter(chosen + visits[:index][::-1] + visits[index + 1 :]), None)
    players = _create_players(compared) if compared else []
    return {
        "other_visits": [other for other in reversed(visits) if other != visit],
        "compared_visit": compared,
        "compared_players": [player for player in players if player.is_primary],
    }


def _save_visit(
    request: Request, visit: Visit, form: ReviewForm, players: list[Player]
) -> HttpResponse:
    action = request.POST.get("action")
    changed_recordings = [player.recording for player in players if player.form.apply_changes()]
    needs_analysis = bool(changed_recordings) or action == "measure"
    # A new result may change the verdict, so it cannot be reviewed in advance.
    is_reviewed = action == "review" and not needs_analysis and visit.status != Visit.Status.PENDING
    with storage.lock_patient(visit.patient_id):
        visit.ratings, visit.notes = form.get_ratings(), form.cleaned_data["notes"]
        visit.save(update_fields=["ratings", "notes"])
        Recording.objects.bulk_update(changed_recordings, ["is_included", "segments"])
        if needs_analysis or is_reviewed:
            visit.reviewed_at = timezone.now() if is_reviewed else None
            visit.reviewed_by = request.user if is_reviewed else None
            visit.save(update_fields=["reviewed_at", "reviewed_by"])
        if needs_analysis:
            jobs.enqueue_visit(visit)
        if is_reviewed:
            WorklistItem.objects.filter(visit=visit).delete()
        event = "visit reviewed" if is_reviewed else "visit edited"
        log_event(request, event, visit.patient_id, f"visit {visit.pk}")
    if is_reviewed:
        messages.success(request, "The visit is marked as reviewed.")
        return redirect("worklist")
    suffix = " Review the new results when they appear." if needs_analysis else ""
    messages.success(request, f"Saved.{suffix}")
    return redirect("visit", visit.pk)


def get_status(request: Request, visit_id: int) -> HttpResponse:
    """Return whether a visit still waits for its analysis."""
    return JsonResponse({"is_pending": get_visit(request, visit_id).status == Visit.Status.PENDING})


def delete_visit(request: Request, visit_id: int) -> HttpResponse:
    """Delete a visit, such as one filed under the wrong patient, after a confirmation."""
    visit = get_visit(request, visit_id)
    if request.method != "POST":
        return render(request, "delete_visit.html", {"visit": visit, "patient": visit.patient})
    with storage.lock_patient(visit.patient_id) as patient:
        log_event(request, "visit deleted", patient.pk, f"visit {visit.pk}")
        storage.delete_visit(visit)
        history.update_worklist(patient)
    messages.success(request, "The visit is deleted.")
    return redirect("patient", patient.pk)


def upload_visit(request: Request, patient_id: int) -> HttpResponse:
    """Create a visit from existing files: all of them, or none if one cannot be read."""
    patient = get_patient(request, patient_id)
    form = UploadForm(get_form_data(request), request.FILES or None, patient, request.clinic)
    uploads = form.get_uploads() if form.is_valid() else []
    audios = [audio for _, file in uploads if (audio := _convert_file(form, file))]
    if not form.is_valid():
        context = {"patient": patient, "form": form, "max_bytes": limits.MAX_UPLOAD_BYTES}
        return render(request, "upload.html", context)
    with storage.store_audio(patient, audios) as recordings:
        visit = patient.visits.create(
            source=Visit.Source.UPLOAD,
            date=form.cleaned_data["date"],
            language=form.get_language(),
            sentences=form.get_sentences(),
        )
        for recording, (audio_type, _) in zip(recordings, uploads, strict=True):
            recording.visit, recording.audio_type = visit, audio_type
            recording.save()
        jobs.enqueue_visit(visit)
        log_event(request, "visit uploaded", patient.pk, f"visit {visit.pk}")
    return redirect("visit", visit.pk)


def _convert_file(form: UploadForm, file: UploadedFile) -> measurement.ConvertedAudio | None:
    """Return the converted `file`, or add the cause of its failure to `form`."""
    try:
        with jobs.get_check_pool().acquire() as worker:
            arguments = file.read(), form.cleaned_data["channel"]
            return worker.call(
                measurement.convert_upload, *arguments, timeout=limits.CHECK_TIMEOUT_SECONDS
            )
    except (UnusableAudioError, WorkerError) as error:
        form.add_error(None, f"{file.name}: {error}. Nothing was saved.")
        return None


def stream_audio(request: Request, recording_id: int) -> HttpResponseBase:
    """Return a recording, or the single byte range that an <audio> element asks for."""
    recording = get_recording(request, recording_id)
    log_event(request, "recording played", recording.visit.patient_id, recording.name)
    path, headers = recording.absolute_path, {"Accept-Ranges": "bytes"}
    match = re.fullmatch(r"bytes=(\d{0,15})-(\d{0,15})", request.headers.get("Range", ""))
    if match is None or not any(match.groups()):
        return FileResponse(path.open("rb"), content_type="audio/flac", headers=headers)
    size = path.stat().st_size
    first, last = match.groups()
    start = int(first) if first else max(size - int(last), 0)
    stop = min(int(last) + 1 if first and last else size, size, start + _MAX_RANGE_BYTES)
    if start >= stop:
        return HttpResponse(status=416, headers={"Content-Range": f"bytes */{size}"})
    with path.open("rb") as file:
        file.seek(start)
        headers["Content-Range"] = f"bytes {start}-{stop - 1}/{size}"
        return HttpResponse(file.read(stop - start), "audio/flac", status=206, headers=headers)


def get_spectrogram(request: Request, recording_id: int) -> HttpResponse:
    """Return the spectrogram of a recording, with its pitch."""
    path = get_recording(request, recording_id).spectrogram_path
    if not path.exists():
        raise Http404
    return HttpResponse(path.read_bytes(), "image/jpeg")
