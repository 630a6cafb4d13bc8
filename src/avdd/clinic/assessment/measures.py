"""The Praat measures of each task, and the conditions under which they are valid."""

import math
from dataclasses import asdict, dataclass, field

from avdd.audio.recording import MIN_SNR_DB, Recording
from avdd.clinic.assessment.results import Cause, Remark, TaskResult
from avdd.features.praat.abi import compute_abi
from avdd.features.praat.avqi import compute_avqi
from avdd.features.praat.backend import create_sound, run_command
from avdd.features.praat.cepstrum import compute_cpps
from avdd.features.praat.speech import extract_voiced_speech, remove_pauses
from avdd.features.praat.voice_report import VoiceReport, compute_voice_report

VOWEL_SECONDS = 3.0
# docs/measures.md gives the bias that noise causes at these SNRs.
RECOMMENDED_SNR_DB = 30
_MIN_PERIODIC_HNR_DB = 5
_MAX_PERIODIC_UNVOICED_PERCENT = 50
_MAX_CLIPPED_PERCENT = 0.1
_MIN_PAUSE_SECONDS = 0.3
_MIN_VOICED_SPEECH_SECONDS = 0.3
_MIN_CPPS_BANDWIDTH_HZ = 5000
_MIN_INDEX_BANDWIDTH_HZ = 8000
_INDEX_BANDWIDTH_HZ = 10_000

_F0_MEASURES = ("f0_mean_hz", "f0_sd_hz")
_PERTURBATION_MEASURES = ("jitter_local_percent", "shimmer_local_percent", "shimmer_local_db")
_BREAK_MEASURES = ("unvoiced_percent", "voice_break_count", "voice_break_percent")


@dataclass(eq=False)
class LocatedTask:
    """A task's result, the audio of its segment, and the columns that must stay empty."""

    result: TaskResult
    recording: Recording
    invalid_columns: set[str] = field(default_factory=set)


def check_equipment(task: LocatedTask) -> None:
    """Add the recording quality to `task`, and withhold the measures that it spoils."""
    recording = task.recording
    task.result.add_values(
        {
            "snr_db": recording.snr_db,
            "sample_rate_hz": recording.signal.sample_rate,
            "bandwidth_hz": recording.bandwidth_hz,
            "clipped_percent": recording.clipped_percent,
        }
    )
    task.invalid_columns |= _check_recording(task.result)


def measure_task(task: LocatedTask) -> None:
    """Add to `task` the valid measures of its segment, and the reasons for the others."""
    is_vowel = task.result.audio_type == "vowel_a"
    sound = create_sound(*task.recording.signal)
    report = compute_voice_report(sound, "cc" if is_vowel else "ac")
    values = asdict(report)
    values["cpps_db"] = compute_cpps(
        sound if is_vowel else remove_pauses(sound, _MIN_PAUSE_SECONDS)
    )
    # In sentences, unvoiced frames and breaks are consonants and pauses.
    invalid = {"period_sd_seconds", *(() if is_vowel else _BREAK_MEASURES)}
    invalid |= _check_periodicity(task.result, report) | task.invalid_columns
    task.result.add_values({name: value for name, value in values.items() if name not in invalid})


def _check_periodicity(task: TaskResult, report: VoiceReport) -> set[str]:
    """Return the measures that need a periodic voice if report shows none; add the reason."""
    is_mostly_unvoiced = math.isnan(report.hnr_db) or (
        task.audio_type == "vowel_a" and report.unvoiced_percent > _MAX_PERIODIC_UNVOICED_PERCENT
    )
    if is_mostly_unvoiced:
        task.reasons.append(
            Remark(
                Cause.APERIODIC,
                f"aperiodic voice: {report.unvoiced_percent:.0f}% of the frames are unvoiced, "
                "so F0, jitter, shimmer and HNR are not valid",
            )
        )
        return {*_F0_MEASURES, *_PERTURBATION_MEASURES, "hnr_db"}
    if report.hnr_db < _MIN_PERIODIC_HNR_DB or math.isnan(report.shimmer_local_percent):
        task.reasons.append(
            Remark(
                Cause.APERIODIC,
                f"aperiodic voice: at an HNR of {report.hnr_db:.1f} dB the periods cannot be "
                "located, so F0, jitter and shimmer are not valid",
            )
        )
        return {*_F0_MEASURES, *_PERTURBATION_MEASURES}
    return set()


def _check_recording(task: TaskResult) -> set[str]:
    """Return the measures that the recording quality invalidates; add the reasons and notes."""
    invalid: set[str] = set()
    snr_db = task.values.get("snr_db", math.inf)
    if snr_db < MIN_SNR_DB:
        task.reasons.append(
            Remark(
                Cause.TOO_NOISY,
                f"poor SNR: {snr_db:.1f} dB is below {MIN_SNR_DB} dB, so only F0 is valid. "
                "Record in a quieter room, closer to the microphone",
            )
        )
        invalid |= {*_PERTURBATION_MEASURES, *_BREAK_MEASURES, "hnr_db", "cpps_db"}
    elif snr_db < RECOMMENDED_SNR_DB:
        task.notes.append(
            Remark(
                Cause.TOO_NOISY,
                f"the SNR of {snr_db:.1f} dB is below {RECOMMENDED_SNR_DB} dB, "
                "so noise makes the measures worse than the voice is",
            )
        )
    if (clipped_percent := task.values["clipped_percent"]) > _MAX_CLIPPED_PERCENT:
        task.reasons.append(
            Remark(
                Cause.CLIPPED,
                f"clipped: {clipped_percent:.1f}% of the samples are at full scale, "
                "so shimmer is not valid. Lower the recording level",
            )
        )
        invalid |= {"shimmer_local_percent", "shimmer_local_db"}
    if (bandwidth_hz := task.values["bandwidth_hz"]) < _MIN_CPPS_BANDWIDTH_HZ:
        task.reasons.append(
            Remark(
                Cause.NARROW_BAND,
                f"too narrow in bandwidth: {bandwidth_hz:,.0f} Hz is below the "
                f"{_MIN_CPPS_BANDWIDTH_HZ:,} Hz that CPPS needs",
            )
        )
        invalid.add("cpps_db")
    return invalid


def measure_indices(phrase_task: LocatedTask, vowel_task: LocatedTask | None) -> None:
    """Add AVQI and ABI to the measured task phrase, or the reason why they are not valid."""
    phrase = phrase_task.result
    if vowel_task is None:
        phrase.reasons.append(
            Remark(Cause.NO_INDICES, "no AVQI or ABI: they need both a sustained /a/ and sentences")
        )
        return
    vowel = vowel_task.result
    if invalid_reason := _find_invalid_reason(phrase) or _find_invalid_reason(vowel):
        phrase.reasons.append(Remark(Cause.NO_INDICES, f"no AVQI or ABI: {invalid_reason}"))
        return
    voiced_speech = extract_voiced_speech(create_sound(*phrase_task.recording.signal))
    samples, sample_rate = vowel_task.recording.signal
    margin = max(0, len(samples) - round(VOWEL_SECONDS * sample_rate)) // 2
    vowel_sound = create_sound(samples[margin : len(samples) - margin], sample_rate)
    if sample_rate != phrase_task.recording.signal.sample_rate:
        vowel_sound = run_command(
            vowel_sound, "Resample", phrase_task.recording.signal.sample_rate, 50
        )
    if voiced_speech.duration >= _MIN_VOICED_SPEECH_SECONDS:
        phrase.add_values(
            {
                "avqi": compute_avqi(voiced_speech, vowel_sound),
                "abi": compute_abi(voiced_speech, vowel_sound),
            }
        )
    if missing := [name.upper() for name in ("avqi", "abi") if name not in phrase.values]:
        cause = "too little of the speech is voiced, or the vowel has a dropout"
        phrase.reasons.append(Remark(Cause.NO_INDICES, f"no {' or '.join(missing)}: {cause}"))
    bandwidth_hz = min(phrase.values["bandwidth_hz"], vowel.values["bandwidth_hz"])
    if bandwidth_hz < _INDEX_BANDWIDTH_HZ and len(missing) < 2:
        phrase.notes.append(
            Remark(
                Cause.NARROW_BAND,
                f"AVQI and ABI analyse up to {_INDEX_BANDWIDTH_HZ:,} Hz and the recording ends at "
                f"{bandwidth_hz:,.0f} Hz, so their cut-offs apply only approximately",
            )
        )


def _find_invalid_reason(task: TaskResult) -> str:
    if task.values.get("snr_db", math.inf) < MIN_SNR_DB:
        return f"the SNR is below {MIN_SNR_DB} dB"
    if task.values["clipped_percent"] > _MAX_CLIPPED_PERCENT:
        return "the recording is clipped"
    if task.values["bandwidth_hz"] < _MIN_INDEX_BANDWIDTH_HZ:
        return f"the bandwidth is below {_MIN_INDEX_BANDWIDTH_HZ:,} Hz"
    return ""
