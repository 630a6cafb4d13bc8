import pytest

import avdd
from avdd.inference.site_files import find_site_files


def create_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()


def find_labels(*arguments):
    return [file.is_pathological for file in find_site_files(arguments, ["vowel_a"])]


@pytest.mark.parametrize(
    "names",
    [
        ("healthy/a.wav", "pathological/b.wav"),
        ("Controls/ann/a.wav", "Patients/bob/b.wav"),
        ("2026/gesund/a.wav", "2026/krank/b.wav"),
        ("healthy_voices/a.wav", "patient recordings/b.wav"),
        ("healthy/patient_1/a.wav", "pathological/patient_2/b.wav"),
    ],
)
def test_directories_give_the_labels_however_they_are_passed(working_directory, names):
    create_files(working_directory / "site", *names)
    paths = [working_directory / "site" / name for name in names]
    for arguments in (["site"], [path.parent for path in paths], paths):
        assert find_labels(*arguments) == [False, True]


def test_a_directory_above_the_arguments_gives_no_label(working_directory):
    create_files(working_directory, "patients/volunteers/a.wav", "patients/volunteers/b.wav")
    assert find_labels("patients/volunteers") == [False, False]


def test_a_directory_of_patients_alone_has_no_healthy_speaker(working_directory):
    create_files(working_directory, "pathological/a.wav")
    assert find_labels("pathological") == [True]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["healthy/a.wav", "nodules/b.wav"], r"b\.wav is in neither"),
        (["a.wav", "pathological/b.wav"], r"a\.wav is in neither"),
        (["healthy_and_pathological/a.wav"], "name both labels"),
    ],
)
def test_an_ambiguous_label_is_refused(working_directory, names, message):
    create_files(working_directory / "site", *names)
    with pytest.raises(avdd.AvddError, match=message):
        find_labels("site")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["site/site.csv", "site/a.wav"], "only recordings argument"), (["site"], "lists patients")],
)
def test_the_labels_of_a_table_are_never_ignored(working_directory, arguments, message):
    create_files(working_directory, "site/a.wav")
    (working_directory / "site/site.csv").write_text("path,speaker,label\na.wav,ann,pathological\n")
    assert find_labels("site/site.csv") == [True]
    with pytest.raises(avdd.AvddError, match=message):
        find_labels(*arguments)


@pytest.mark.parametrize(
    "content",
    ["path,speaker,label\na.wav,ann,1\n", "path,person,group\na.wav,ann,healthy\n"],
    ids=["label", "heading"],
)
def test_an_error_advises_no_setting_of_the_workflow(working_directory, content):
    create_files(working_directory, "a.wav")
    (working_directory / "site.csv").write_text(content)
    with pytest.raises(avdd.AvddError, match=r"site\.csv") as error:
        find_labels("site.csv")
    assert " set " not in str(error.value)
    assert "corpora" not in str(error.value)


def test_a_session_row_gives_the_task_of_the_model(working_directory):
    create_files(working_directory, "a.wav")
    (working_directory / "site.csv").write_text(
        "path,speaker,label,audio_type\na.wav,ann,healthy,session\n"
    )
    assert [file.session_task for file in find_site_files("site.csv", ["phrase"])] == ["phrase"]
