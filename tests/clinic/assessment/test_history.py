import shutil
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT

import avdd
from avdd.cli import main
from avdd.clinic.assessment import outputs, results
from avdd.clinic.assessment.history import get_file_stem

STORED = ROOT / "tests/stored"
VISITS = [
    ("ann", "2026-01-12", "pre", 5),
    ("ann", "2026-01-12", "post", 15),
    ("ann", "2026-03-02", "", 6),
    ("ben", "", "6 weeks", 7),
    ("ben", "", "1 week", 18),
]


def add_file(name, cpps_db=None, output="out", **options):
    if cpps_db is not None:
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(str(cpps_db))
    return avdd.assess(name, output, severity=False, **options)


def add_table(visits, output):
    lines = ["path,speaker,date,visit,VHI"]
    for speaker, date, name, cpps_db in visits:
        Path(f"{cpps_db}.wav").write_text(str(cpps_db))
        lines.append(f"{cpps_db}.wav,{speaker},{date},{name},{cpps_db}")
    Path("visits.csv").write_text("\n".join(lines))
    avdd.assess("visits.csv", output, severity=False)


def read_reports(directory):
    return {
        p.name: p.read_text() for p in Path(directory).iterdir() if p.suffix in (".csv", ".html")
    }


def read_table(name):
    return pd.read_csv(f"out/{name}.csv", keep_default_na=False)


@settings(max_examples=6)
@given(st.permutations(VISITS), st.lists(st.integers(0, 3), min_size=5, max_size=5))
def test_reports_do_not_depend_on_the_order_or_grouping_of_visits(measured_paths, visits, groups):
    if not Path("expected").exists():
        add_table(VISITS, "expected")
    output = tempfile.mkdtemp(dir=".")
    for group in sorted(set(groups)):
        add_table([v for v, index in zip(visits, groups, strict=True) if index == group], output)
    assert read_reports(output) == read_reports("expected")
    assert pd.read_csv("expected/measures.csv").cpps_db.tolist() == [5, 15, 6, 18, 7]


def test_a_later_run_adds_its_visit(measured_paths):
    add_file("ben.wav", 9)
    add_file("1.wav", 5, speaker="Ann", date="2026-01-12")
    rows = add_file("2.wav", 15, speaker="ann", date="2026-03-02")
    assert rows[["speaker", "cpps_db"]].values.tolist() == [["Ann", 15]]
    assert read_table("measures").cpps_db.tolist() == [5, 15, 9]
    assert read_table("changes").outcome.tolist() == ["improved"]


@pytest.mark.parametrize(
    ("path", "cpps_db", "options", "message"),
    [
        ("ben/session.wav", 9, {}, "other audio of the speaker 'session'"),
        ("anna/session.wav", 9, {}, "other audio of the speaker 'session'"),
        ("cy.wav", 9, {}, "other audio of the speaker 'cy'"),
        ("2.wav", 9, {"speaker": "cy", "date": "2026-01-12"}, "measured from other audio"),
        ("2.wav", 9, {"speaker": "c y", "date": "2026-02-01"}, "may be one person"),
        ("2.wav", 9, {"speaker": "cy", "visit": "later"}, "order .* is not certain"),
        ("ana/session.wav", None, {}, "ana/session.wav: there is no such file"),
        ("sesion.wav", None, {}, "sesion.wav: there is no such file"),
    ],
)
def test_a_run_that_would_lose_or_mix_results_stops(
    measured_paths, path, cpps_db, options, message
):
    add_file("anna/session.wav", 5)
    add_file("1.wav", 6, speaker="cy", date="2026-01-12")
    expected = read_reports("out")
    with pytest.raises(avdd.AvddError, match=message):
        add_file(path, cpps_db, **options)
    assert read_reports("out") == expected


def test_the_same_audio_with_new_settings_replaces_its_result(measured_paths):
    add_file("ann.wav", 5)
    add_file("ann.wav", date="2026-01-12")
    assert measured_paths == ["ann.wav"]
    add_file("ann.wav", channel=0)
    assert measured_paths == ["ann.wav"] * 2
    assert read_table("measures").date.tolist() == ["2026-01-12"]


def test_a_visit_whose_audio_was_archived_keeps_its_result(measured_paths):
    add_table(VISITS, "out")
    expected = read_reports("out")
    Path("5.wav").unlink()
    avdd.assess("visits.csv", "out", severity=False)
    assert read_reports("out") == expected


@pytest.mark.parametrize(
    ("date", "expected"), [("2020-01-01", "not_comparable"), ("2200-01-01", "improved")]
)
def test_an_undated_visit_precedes_only_dates_after_its_assessment(measured_paths, date, expected):
    add_file("ann.wav", 5)
    add_file("2.wav", 15, speaker="ann", date=date)
    assert read_table("changes").outcome.tolist() == [expected]


@pytest.mark.parametrize(("has_audio", "expected"), [(True, "improved"), (False, "not_comparable")])
def test_an_earlier_method_is_measured_again_or_not_compared(measured_paths, has_audio, expected):
    add_file("1.wav", 5, speaker="ann", date="2026-01-12")
    history = outputs.History(Path("out"))
    (record,) = history.read_records()
    record.visit.result.method_version = results.METHOD_VERSION - 1
    history.write(record)
    if not has_audio:
        Path("1.wav").write_text("14")
    add_file("2.wav", 15, speaker="ann", date="2026-03-02")
    assert read_table("changes")[["baseline", "outcome"]].values.tolist() == [[5, expected]]


def test_removal_deletes_a_visit_or_every_trace_of_a_speaker(measured_paths):
    add_table(VISITS, "out")
    main(["assess", "-o", "out", "--remove", "--speaker", "ann", "--date", "2026-03-02"])
    assert "2026-03-02" not in "".join(read_reports("out").values())
    main(["assess", "-o", "out", "--remove", "--speaker", "Ann"])
    assert set(read_table("measures").speaker) == {"ben"}
    assert not list(Path("out").rglob("ann*"))


@pytest.mark.parametrize("is_same_audio", [True, False])
def test_a_directory_of_the_first_release_keeps_its_rows(working_directory, is_same_audio):
    pytest.importorskip("parselmouth")
    for path in STORED.glob("*.flac"):
        shutil.copy(path, path.name)
    if not is_same_audio:
        shutil.copy("synthetic002-1-vowel_a.flac", "synthetic001-1-vowel_a.flac")
    Path("out").mkdir()
    shutil.copy(STORED / "assessment_method1_measures.csv", "out/measures.csv")
    expected = read_table("measures")
    add_file("synthetic002-1-vowel_a.flac", speaker="anna", date="2026-03-02")
    rows = read_table("measures").query("date != '2026-03-02'")
    assert sorted(rows.speaker) == sorted(expected.speaker)
    kept = "speaker != 'anna'" if is_same_audio else "speaker != ''"
    assert sorted(rows.query(kept)[expected.columns].astype(str).values.tolist()) == sorted(
        expected.query(kept).astype(str).values.tolist()
    )
    change = read_table("changes").query("measure == 'f0_mean_hz' and audio_type == 'vowel_a'")
    assert (change.outcome.item() != "not_comparable") == is_same_audio


def test_a_table_that_is_open_in_excel_loses_no_result(measured_paths, monkeypatch):
    def refuse(text, path):
        raise PermissionError(13, "Access is denied")

    with monkeypatch.context() as patch:
        patch.setattr(outputs, "write_text", refuse)
        with pytest.raises(avdd.AvddError, match="close it and run again"):
            add_file("ann.wav", 5)
    add_file("ann.wav")
    assert (measured_paths, len(read_table("measures"))) == (["ann.wav"], 1)


def test_two_runs_cannot_write_to_one_directory(measured_paths):
    with outputs.open_output_directory(Path("out")), pytest.raises(avdd.AvddError, match="another"):
        add_file("ann.wav", 5)


@pytest.mark.parametrize("name", ["measures.csv", "changes.csv", "ann.html"])
def test_a_users_file_is_not_replaced(measured_paths, name):
    Path(".gitignore").write_text("*.bak")
    for _ in range(2):
        add_file("ann.wav", 5, output=".")
    patterns = Path(".gitignore").read_text().splitlines()
    assert (patterns[0], patterns.count("/*.html")) == ("*.bak", 1)
    Path(name).write_text("the user's notes")
    with pytest.raises(avdd.AvddError, match=f"{name} exists"):
        add_file("ann.wav", output=".")
    assert Path(name).read_text() == "the user's notes"


@given(st.lists(st.text("a/\\._ é𠀀", min_size=1, max_size=300), unique=True))
def test_file_stems_are_distinct_and_stay_in_the_directory(speakers):
    names = [get_file_stem(speaker, is_directory=True) for speaker in speakers]
    assert len(set(names)) == len(names)
    assert not any("/" in n or n[0] == "." or n[-1] in ". " or len(n.encode()) > 200 for n in names)


@pytest.mark.parametrize("speaker", ["CON", "nul", "Aux.b", "COM1"])
def test_a_windows_device_name_is_no_file_name(speaker):
    assert outputs.get_page_name(speaker).startswith(f"_{speaker}-")


def test_a_stored_visit_of_format_1_opens_whole(measured_paths):
    Path("out/avdd-history/anna").mkdir(parents=True)
    shutil.copy(STORED / "assessment_format1.visit", "out/avdd-history/anna/2026-01-12_pre.visit")
    add_file("ben.wav", 9)
    vowel, phrase, _ = read_table("measures").itertuples()
    assert (vowel.visit, vowel.cpps_db, float(phrase.avqi)) == ("pre", 18.77, -1.28)
    page = Path("out/Anna.html").read_text()
    assert all(text in page for text in ("Age 40", "VHI-10", "data:audio/mpeg"))
