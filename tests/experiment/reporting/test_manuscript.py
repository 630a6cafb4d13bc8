import unicodedata
from itertools import product

import pandas as pd
import pytest
from latex_support import compile_article, needs_latex

from avdd.experiment.evaluation.metrics import PAPER_METRICS
from avdd.experiment.reporting.display import Table, format_html, tabulate_cells
from avdd.experiment.reporting.latex import escape_latex, format_latex
from avdd.experiment.reporting.manuscript import citations
from avdd.experiment.reporting.paper_tables import build_paper_tables


@needs_latex
def test_large_tables_and_long_names_continue_in_further_floats(tmp_path):
    names = ["W" * 70, "a_b & 100% {c} $d$ \\e #f ~ ^ <g> Müller Łódź 声", "short"]
    columns = list(product([*names, "fourth", "fifth"], ["Recall healthy", "UAR"]))
    cells = {
        (section, f"{name} {index}"): dict.fromkeys(columns, "-100.0 [-100.0, 100.0]")
        for section, name, index in product(names, names, range(6))
    }
    caveats = {key: {names[1]} for key in list(cells)[::7]}
    latex = format_latex(tabulate_cells(names[1], ["A", "B"], cells, caveats), "large")
    assert latex.count("100.0]") == len(cells) * len(columns)
    compile_article(tmp_path, latex + citations.format_cited_latex(" ".join(names * 3)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Œdème", "Œdème"),
        (unicodedata.normalize("NFD", "Ödem"), "Ödem"),
        ("Łódź", r"Łód\'{z}"),
        ("≥ 5 µm", r"$\ge$ 5 $\mu$m"),
        ("声", r"{[U+58F0]}\allowbreak{}"),
    ],
)
def test_latex_alters_no_character(text, expected):
    assert escape_latex(text) == expected


@needs_latex
def test_every_latin_and_greek_character_compiles(tmp_path):
    code_points = [*range(0x20, 0x250), *range(0x370, 0x400), *range(0x1E00, 0x1F00)]
    compile_article(tmp_path, "\n\n".join(escape_latex(f"Œdème {chr(n)}") for n in code_points))


def test_html_table_escapes_its_text():
    markup = format_html(Table("", [("<a>", "<b>")], [["<c>"]]))
    assert all(f"&lt;{name}&gt;" in markup for name in "abc")


@pytest.fixture
def paper_tables():
    keys = {"dataset": "svd", "audio_type": "phrase", "gender": "both", "system": "paper"}
    rows = pd.DataFrame(
        keys | {"evaluation": evaluation, "balancing": balancing}
        for evaluation, balancing in product(
            ["test", "oracle", "oracle_resampled"], ["none", "smote"]
        )
    )
    rows = rows.assign(**dict.fromkeys(PAPER_METRICS, 0.5), caveat="", note="", preprocessing="")
    rows = rows.assign(n=9, n_train=7, n_test=2, fold=1, repeat=1)
    return {
        name: table.to_frame()
        for name, table in build_paper_tables(rows, rows, {"svd": "svd"}).items()
    }


def test_table_3_distinguishes_this_run_from_the_publication(paper_tables):
    assert paper_tables["table3"].Source.tolist() == [
        "This run (paper), no balancing",
        "Ribas et al. 2023, no balancing",
    ]


def test_table_5_marks_the_swapped_f1(paper_tables):
    published = paper_tables["table5"].iloc[-1]
    assert published["phrase: F1"] == "92.15*"
    assert "should read 94.64" in published.Caveat
