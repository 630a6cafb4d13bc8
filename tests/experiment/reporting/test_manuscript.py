from itertools import product

from latex_support import compile_article, needs_latex

from avdd.experiment.reporting.display import tabulate_cells
from avdd.experiment.reporting.latex import format_latex
from avdd.experiment.reporting.manuscript import citations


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
