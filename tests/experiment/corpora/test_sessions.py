import pytest
from clinical_support import synthesize_session
from support import build_plan, write_audio

from avdd.experiment.config.keys import TaskKey
from avdd.experiment.datasets.inspection import inspect_dataset, load_row_recording


def test_sessions_yield_their_tasks_and_given_times_take_precedence(working_directory):
    samples, intervals = synthesize_session(["phrase", "i", "a"])
    write_audio(working_directory / "0.wav", samples)
    lines = ["path,speaker,label,audio_type,start,end", "0.wav,s0,healthy,vowel_a,1,1.5"]
    for index in range(4):
        if index:
            (working_directory / f"{index}.wav").symlink_to("0.wav")
        lines.append(f"{index}.wav,s{index},{('healthy', 'pathological')[index % 2]},session,,")
    (working_directory / "table.csv").write_text("\n".join(lines))
    corpora = {"own": {"kind": "table", "path": "table.csv"}}
    plan = build_plan({"datasets": ["own"], "corpora": corpora, "folds": 2, "genders": ["both"]})

    def get_durations(audio_type):
        rows = plan.get_listing(TaskKey("own", audio_type)).itertuples()
        return [len(load_row_recording(row).signal.samples) / 16000 for row in rows]

    assert get_durations("vowel_a") == pytest.approx([0.5, 2, 2, 2], abs=0.1)
    start, end = intervals["phrase"]
    assert get_durations("phrase") == pytest.approx([end - start] * 4, abs=0.3)

    task = TaskKey("own", "phrase")
    listing = plan.get_listing(task)[:1]
    inspected = inspect_dataset(listing, task, working_directory, 1)
    located, stored = (load_row_recording(next(t.itertuples())) for t in (listing, inspected))
    assert located.speech.samples.tolist() == stored.speech.samples.tolist()
