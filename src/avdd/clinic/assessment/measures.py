"""The measures of each task, and the conditions under which they are valid."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from functools import cached_property

import numpy as np

from avdd.audio.bandwidth import ANALYSIS_RATE
from avdd.audio.base import DeclineReason, UnusableAudioError
from avdd.audio.quality import compute_clipped_percent
from avdd.audio.recording import MIN_SNR_DB, Recording
from avdd.audio.segmentation import Segment
from avdd.clinic.assessment.definitions import INDICES, RECOMMENDED_SNR_DB
from avdd.clinic.assessment.equipment import (
    CleanedAudio,
    estimate_noise_in_speech,
    find_dropouts,
    find_suppression_step,
    has_flat_peaks,
    measure_decay,
)
from avdd.clinic.assessment.location import VOWEL_SECONDS, VOWEL_TOLERANCE_SECONDS
from avdd.clinic.assessment.results import Cause, RecordingRequest, Remark, TaskResult
from avdd.core.constants import SESSION
from avdd.features.praat.abi import compute_abi
from avdd.features.praat.avqi import compute_avqi, compute_common_band_avqi
from avdd.features.praat.backend import create_sound, run_command
from avdd.features.praat.cepstrum import MAX_F0_HZ, compute_cpps
from avdd.features.praat.pitch import (
    TIME_STEP_SECONDS,
    PitchTrack,
    estimate_pitch_range,
    find_contours,
    track_pitch,
)
from avdd.features.praat.speech import extract_voiced_speech, remove_pauses
from avdd.features.praat.voice_report import VoiceReport, compute_voice_report

_MIN_PERIODIC_HNR_DB = 5
_MAX_PERIODIC_UNVOICED_PERCENT = 50
_MAX_STEADY_UNVOICED_PERCENT = 10
_MAX_STEADY_F0_VARIATION = 0.06
_MAX_CLIPPED_PERCENT = 0.1
_MAX_DROPOUTS_IN_SPEECH = 2
_MIN_PAUSE_SECONDS = 0.3
_MIN_VOICED_SPEECH_SECONDS = 0.3
_MIN_CPPS_BANDWIDTH_HZ = 5000
_MIN_INDEX_BANDWIDTH_HZ = 8000
# Up to this, an empty band moves AVQI no more than the choice of a sample rate does.
_MAX_EMPTY_BAND_EFFECT = 0.4
_MIN_SUNG_F0_HZ = 400
_MIN_VOICED_FRACTION = 0.85

_F0_MEASURES = ("f0_mean_hz", "f0_sd_hz")
_SHIMMER_MEASURES = ("shimmer_local_percent", "shimmer_local_db")
_PERTURBATION_MEASURES = ("jitter_local_percent", *_SHIMMER_MEASURES)
_BREAK_MEASURES = ("unvoiced_percent", "voice_break_count", "voice_break_percent")
_QUALITY_MEASURES = (*_PERTURBATION_MEASURES, *_BREAK_MEASURES, "hnr_db", "cpps_db", *INDICES)


@dataclass(eq=False)
class LocatedTask:
    """A task that was found in `audio`.

    Attributes:
        segment: Relative to `audio`, which may start later than the file.
        invalid_columns: The measures that must stay empty.
    """

    result: TaskResult
    request: RecordingRequest
    audio: CleanedAudio
    segment: Segment
    invalid_columns: set[str] = field(default_factory=set)

    @cached_property
    def recording(self) -> Recording:
        """The audio of the segment."""
        return self.audio.recording.cut(self.segment)

    @cached_property
    def pitch(self) -> PitchTrack:
        """The pitch, in the user's range if there is one, with times relative to `audio`."""
        if not self.request.pitch_range:
            return self.audio.pitch
        times, f0_hz = track_pitch(self.recording.signal, self.request.pitch_range)
        return PitchTrack(times + self.segment.start, f0_hz)

    @property
    def is_capacity(self) -> bool:
        """Whether it gives a duration or a pitch, which few faults of the equipment spoil."""
        return self.result.audio_type in ("max_phonation", "glide")

    def withhold(self, columns: Iterable[str], cause: Cause, message: str) -> None:
        """Leave `columns` empty, for the reason `message`."""
        self.invalid_columns.update(columns)
        self.result.reasons.append(Remark(cause, message))

    def add_note(self, cause: Cause, message: str) -> None:
        """Limit the interpretation of the values."""
        self.result.notes.append(Remark(cause, message))


def check_is_voice(task: LocatedTask) -> None:
    """Raise UnusableAudioError as the library does, unless `task` is a steadily voiced vowel.

    The library's limits refuse a soprano, and a soft voice that has little but its fundamental.
    """
    try:
        task.recording.check_is_voice()
    except UnusableAudioError as error:
        if error.reason != DeclineReason.NOT_A_VOICE or task.result.audio_type == "phrase":
            raise
        # The track has a pitch this high only where there are harmonics.
        f0_hz = task.audio.pitch.get_voiced(task.segment)
        is_voiced = len(f0_hz) * TIME_STEP_SECONDS > _MIN_VOICED_FRACTION * task.recording.duration
        is_expected = (
            task.request.audio_type != SESSION or "phrase" in task.audio.recording.segments
        )
        if not (is_voiced and (is_expected or np.median(f0_hz) > _MIN_SUNG_F0_HZ)):
            raise


def check_equipment(task: LocatedTask) -> None:
    """Add the recording conditions to `task`, and withhold the measures that they spoil."""
    recording, result = task.recording, task.result
    original = task.segment.extract_signal(task.audio.original)
    is_flat = has_flat_peaks(original.samples)
    recording.clipped_percent = compute_clipped_percent(original.samples) if is_flat else 0.0
    if result.audio_type == "phrase":
        result.add_values({"decay_db": measure_decay(recording.signal)})
        if math.isnan(recording.noise_db):
            speech_db = recording.envelope.estimate_speech_db(0, recording.duration)
            snr_db = speech_db - estimate_noise_in_speech(recording.signal)
            # Above the limit, the voice's own breath noise may be what it measures.
            recording.snr_db = snr_db if snr_db < MIN_SNR_DB else math.nan
    result.notes += task.audio.notes
    result.add_values(
        {
            "snr_db": recording.snr_db,
            "sample_rate_hz": recording.signal.sample_rate,
            "bandwidth_hz": task.audio.bandwidth_hz,
            "clipped_percent": recording.clipped_percent,
        }
    )
    if task.is_capacity:
        return
    _check_noise(task)
    if recording.clipped_percent > _MAX_CLIPPED_PERCENT:
        task.withhold(
            (*_SHIMMER_MEASURES, *INDICES),
            Cause.CLIPPED,
            f"clipped: {recording.clipped_percent:.1f}% of the samples are at the peak, so shimmer "
            "is not valid. Lower the recording level",
        )
    if (bandwidth_hz := task.audio.bandwidth_hz) < _MIN_INDEX_BANDWIDTH_HZ:
        has_cpps = bandwidth_hz >= _MIN_CPPS_BANDWIDTH_HZ
        task.withhold(
            INDICES if has_cpps else ("cpps_db", *INDICES),
            Cause.NARROW_BAND,
            f"too narrow in bandwidth: {bandwidth_hz:,.0f} Hz is too little for "
            f"{'' if has_cpps else 'CPPS, '}AVQI and ABI. Record without a headset or a telephone",
        )
    _check_dropouts(task, find_dropouts(original))
    if result.audio_type == "vowel_a" and (
        step_db := find_suppression_step(task.audio.recording.envelope, task.segment)
    ):
        task.withhold(
            _QUALITY_MEASURES,
            Cause.NOISE_SUPPRESSION,
            f"noise suppression: the vowel drops by {step_db:.0f} dB and goes on, as when a device "
            "takes it for noise, so only F0 is valid. Turn off noise suppression",
        )
    if (
        result.audio_type == "vowel_a"
        and recording.duration < VOWEL_SECONDS - VOWEL_TOLERANCE_SECONDS
    ):
        task.add_note(
            Cause.SHORT_VOWEL,
            f"the vowel is short: {recording.duration:.1f} s were measured, of the "
            f"{VOWEL_SECONDS:g} s that the protocols ask for",
        )


def measure_task(task: LocatedTask) -> None:
    """Add to `task` the valid measures of its segment, and the reasons for the others."""
    if task.result.audio_type == "max_phonation":
        _measure_phonation_time(task)
    elif task.result.audio_type == "glide":
        _measure_glide(task)
    else:
        _measure_voice_quality(task)


def measure_indices(phrase: LocatedTask, vowels: list[LocatedTask]) -> None:
    """Add AVQI and ABI to `phrase`, with the first of `vowels` that is valid for them."""
    if "avqi" in phrase.invalid_columns:
        return
    vowel = next((task for task in vowels if "avqi" not in task.invalid_columns), None)
    if vowel is None:
        cause = (
            "the sustained /a/ is not valid for them"
            if vowels
            else "they need both a sustained /a/ and sentences"
        )
        phrase.withhold(INDICES, Cause.NO_INDICES, f"no AVQI or ABI: {cause}")
        return
    sample_rate = phrase.recording.signal.sample_rate
    voiced_speech = extract_voiced_speech(create_sound(*phrase.recording.signal))
    margin = max(0, vowel.recording.duration - VOWEL_SECONDS) / 2
    middle = vowel.recording.cut(Segment(margin, vowel.recording.duration - margin))
    vowel_sound = create_sound(*middle.signal)
    if middle.signal.sample_rate != sample_rate:
        vowel_sound = run_command(vowel_sound, "Resample", sample_rate, 50)
    if voiced_speech.duration >= _MIN_VOICED_SPEECH_SECONDS:
        avqi = compute_avqi(voiced_speech, vowel_sound)
        is_wideband = sample_rate > ANALYSIS_RATE
        shift = compute_common_band_avqi(voiced_speech, vowel_sound) - avqi if is_wideband else 0
        bandwidth_hz = min(phrase.audio.bandwidth_hz, vowel.audio.bandwidth_hz)
        if bandwidth_hz <= ANALYSIS_RATE / 2 and abs(shift) > _MAX_EMPTY_BAND_EFFECT:
            # The script's spectral slopes have measured the empty band above a headset's.
            avqi, shift = avqi + shift, 0
        phrase.result.add_values(
            {
                "avqi": avqi,
                "abi": compute_abi(voiced_speech, vowel_sound),
                "avqi_bandwidth_shift": shift,
                "index_speech_seconds": voiced_speech.duration,
                "index_vowel_seconds": vowel_sound.duration,
                "index_bandwidth_hz": bandwidth_hz,
            }
        )
    if missing := [name for name in INDICES if name not in phrase.result.values]:
        message = f"no {' or '.join(map(str.upper, missing))}: too little of the speech is voiced"
        phrase.withhold(missing, Cause.NO_INDICES, message)


def _check_noise(task: LocatedTask) -> None:
    if (snr_db := task.recording.snr_db) < MIN_SNR_DB:
        task.withhold(
            (*_QUALITY_MEASURES, "severity"),
            Cause.TOO_NOISY,
            f"poor SNR: {snr_db:.1f} dB is below {MIN_SNR_DB} dB, so only F0 is valid. Record in "
            "a quieter room, closer to the microphone",
        )
    elif snr_db < RECOMMENDED_SNR_DB:
        task.add_note(
            Cause.TOO_NOISY,
            f"the SNR of {snr_db:.1f} dB is below {RECOMMENDED_SNR_DB} dB, so noise makes the "
            "measures worse than the voice is",
        )


def _check_dropouts(task: LocatedTask, dropouts: list[Segment]) -> None:
    if len(dropouts) <= (_MAX_DROPOUTS_IN_SPEECH if task.result.audio_type == "phrase" else 0):
        return
    start = (task.result.segment or task.segment).start + dropouts[0].start
    task.withhold(
        (*_QUALITY_MEASURES, "severity"),
        Cause.DROPOUTS,
        f"dropouts: the recorder lost audio at {start:.2f} s"
        f"{f' and {len(dropouts) - 1} more times' * (len(dropouts) > 1)}, so only F0 is valid. "
        "Give a start and an end between them, or record again",
    )


def _measure_voice_quality(task: LocatedTask) -> None:
    is_vowel = task.result.audio_type == "vowel_a"
    pitch_range = task.request.pitch_range or estimate_pitch_range(
        task.audio.pitch.get_voiced(task.segment), is_vowel
    )
    sound = create_sound(*task.recording.signal)
    report = compute_voice_report(sound, "cc" if is_vowel else "ac", pitch_range)
    values = asdict(report) | {"pitch_floor": pitch_range[0], "pitch_ceiling": pitch_range[1]}
    _check_periodicity(task, report)
    if report.f0_mean_hz > MAX_F0_HZ and "f0_mean_hz" not in task.invalid_columns:
        task.withhold(
            ("cpps_db", *INDICES),
            Cause.HIGH_PITCH,
            f"high pitch: CPPS, AVQI and ABI search for an F0 of up to {MAX_F0_HZ} Hz",
        )
    if "cpps_db" not in task.invalid_columns:
        values["cpps_db"] = compute_cpps(
            sound if is_vowel else remove_pauses(sound, _MIN_PAUSE_SECONDS)
        )
    # In sentences, unvoiced frames and breaks are consonants and pauses.
    invalid = {"period_sd_seconds", *(() if is_vowel else _BREAK_MEASURES), *task.invalid_columns}
    task.result.add_values({name: value for name, value in values.items() if name not in invalid})


def _check_periodicity(task: LocatedTask, report: VoiceReport) -> None:
    is_vowel = task.result.audio_type == "vowel_a"
    if math.isnan(report.hnr_db) or (
        is_vowel and report.unvoiced_percent > _MAX_PERIODIC_UNVOICED_PERCENT
    ):
        task.withhold(
            (*_F0_MEASURES, *_PERTURBATION_MEASURES, "hnr_db"),
            Cause.APERIODIC,
            f"aperiodic voice: {report.unvoiced_percent:.0f}% of the frames are unvoiced, so F0, "
            "jitter, shimmer and HNR are not valid",
        )
    elif report.hnr_db < _MIN_PERIODIC_HNR_DB or math.isnan(report.shimmer_local_percent):
        # A subharmonic lowers the HNR of a vowel whose pitch is steady and clear.
        has_pitch = (
            report.unvoiced_percent < _MAX_STEADY_UNVOICED_PERCENT
            and report.f0_sd_hz < _MAX_STEADY_F0_VARIATION * report.f0_mean_hz
        )
        task.withhold(
            (*(() if has_pitch else _F0_MEASURES), *_PERTURBATION_MEASURES),
            Cause.APERIODIC,
            f"aperiodic voice: at an HNR of {report.hnr_db:.1f} dB the periods cannot be located, "
            f"so {'' if has_pitch else 'F0, '}jitter and shimmer are not valid",
        )


def _measure_phonation_time(task: LocatedTask) -> None:
    task.result.add_values({"max_phonation_seconds": task.recording.duration})
    if task.segment.end > task.audio.recording.duration - 3 * TIME_STEP_SECONDS:
        task.add_note(Cause.TOO_SHORT, "the recording ends with the voice, which may have gone on")


def _measure_glide(task: LocatedTask) -> None:
    if not (contours := find_contours(task.pitch, task.segment)):
        task.withhold((), Cause.APERIODIC, "aperiodic voice: the glide has no continuous pitch")
        return
    # A short contour apart from the glide is creak, or an error of an octave.
    min_length = max(map(len, contours)) / 4
    f0_hz = np.concatenate([contour for contour in contours if len(contour) >= min_length])
    task.result.add_values({"f0_min_hz": f0_hz.min(), "f0_max_hz": f0_hz.max()})
