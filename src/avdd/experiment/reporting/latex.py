"""LaTeX tables that fit a column or a page of a two-column article. They need only booktabs."""

import re
import string
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import pandas as pd

from avdd.experiment.reporting.display import CAVEAT_COLUMN, Table

# Widths are in em of the tables' 8 pt font. These are the article class's, on A4 paper.
_COLUMN_WIDTH, _PAGE_WIDTH = 26.0, 53.0
_COLUMN_GAP = 0.8
_MIN_LABEL_WIDTH = 9.0
# With a caption and notes, a float of more lines is too tall for the page.
_MAX_LINE_COUNT = 38
_MAX_HEADING_LENGTH = 40
# Upper bounds in Computer Modern; other characters are at most _DEFAULT_CHARACTER_WIDTH.
_CHARACTER_WIDTHS = {
    **dict.fromkeys(string.ascii_uppercase + "+−<%", 0.8),
    **dict.fromkeys(string.digits + "–/acegkorsvxyz", 0.51),
    **dict.fromkeys(" -()ftij", 0.36),
    **dict.fromkeys(".,[]l", 0.28),
    **dict.fromkeys("mwMW…", 1.05),
}
_DEFAULT_CHARACTER_WIDTH = 0.58
# LaTeX reads these from UTF-8, and its default fonts have them.
_NATIVE_CHARACTERS = "ÆæŒœØøŁłßı¡¿§¶†‡°£©®"
_GREEK_LETTERS = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
_MATH_COMMANDS = {
    **{
        letter: "\\"
        + (str.lower if letter.islower() else str.capitalize)(
            unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
        )
        for letter in _GREEK_LETTERS
    },
    **{"−": "-", "±": r"\pm", "×": r"\times", "≤": r"\le", "≥": r"\ge", "≈": r"\approx"},
    **{"≠": r"\ne", "→": r"\rightarrow", "·": r"\cdot", "µ": r"\mu", "²": "^2", "³": "^3"},
}
_T1_SYMBOLS = {
    **{"Ð": "DH", "ð": "dh", "Þ": "TH", "þ": "th", "Đ": "DJ", "đ": "dj", "Ŋ": "NG", "ŋ": "ng"},
    **{"«": "guillemotleft", "»": "guillemotright", "„": "quotedblbase"},
}
# By combining mark. An accent above another accent needs the command of math mode.
_ACCENT_COMMANDS = {
    mark: f"\\{command}"
    for mark, command in zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0326\u0327\u0328",
        [*"`'^~=u.\"rHvd", "textcommabelow", "c", r"UseTextAccent{T1}{\k}"],
        strict=True,
    )
}
_ABOVE_COMBINING_CLASS = 230
_STACKED_ACCENT_COMMANDS = {"\u0300": "grave", "\u0301": "acute", "\u0303": "tilde"}
_ESCAPES: dict[int, str] = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        **{character: f"${character}$" for character in "<>|"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        '"': "''",
        "–": "--",
        "—": "---",
        **dict(zip("‘’“”", ["`", "'", "``", "''"], strict=True)),  # noqa: RUF001
        **{character: f"${command}$" for character, command in _MATH_COMMANDS.items()},
        **{
            character: rf"\UseTextSymbol{{T1}}{{\{name}}}"
            for character, name in _T1_SYMBOLS.items()
        },
        "…": r"\dots{}",
        "\N{ZERO WIDTH SPACE}": r"\allowbreak{}",
        "\N{NO-BREAK SPACE}": "~",
    }
)


def escape_latex(text: str) -> str:
    """Return `text` as LaTeX that pdfLaTeX typesets, with line breaks allowed in long words."""
    text = re.sub(r"[^\S\xa0]", " ", unicodedata.normalize("NFC", text))
    text = re.sub(r"\S{19,}", lambda word: _allow_breaks(word[0]), text)
    return "".join(map(_escape_character, text))


def _allow_breaks(word: str) -> str:
    parts = re.findall(r"[^._/]{1,8}[._/]*|[._/]", word)
    return "\N{ZERO WIDTH SPACE}".join(parts)


def _escape_character(character: str) -> str:
    """A character that the default fonts cannot build is written as its code point."""
    if ord(character) in _ESCAPES:
        return _ESCAPES[ord(character)]
    if character in _NATIVE_CHARACTERS or (character.isascii() and character.isprintable()):
        return character
    code_point = rf"{{[U+{ord(character):04X}]}}\allowbreak{{}}"
    text, *marks = unicodedata.normalize("NFD", character)
    if not (marks and text in string.ascii_letters and {*marks} <= _ACCENT_COMMANDS.keys()):
        return code_point
    if ord(character) < 0x100:  # Latin-1, which LaTeX reads from UTF-8
        return character
    is_above = [unicodedata.combining(mark) == _ABOVE_COMBINING_CLASS for mark in marks]
    if all(is_above) and len(marks) > 1:
        if marks[1] not in _STACKED_ACCENT_COMMANDS:
            return code_point
        inner = f"{_ACCENT_COMMANDS[marks[0]]}{{{text}}}"
        return rf"$\{_STACKED_ACCENT_COMMANDS[marks[1]]}{{\mbox{{{inner}}}}}$"
    if text in "ij" and any(is_above):
        text = f"\\{text}"
    for mark in reversed(marks):
        text = f"{_ACCENT_COMMANDS[mark]}{{{text}}}"
    return text


def format_latex(table: Table, label: str) -> str:
    """Return `table` as floats, the first with the label `tab:{label}`.

    Column groups that are too wide for one page, and rows that are too many, continue in further
    floats, labelled `tab:{label}-2` and so on.
    """
    if not table.rows:
        return f"% This run has no rows for tab:{label}.\n"
    cells = pd.DataFrame(table.rows, columns=pd.MultiIndex.from_tuples(table.columns))
    headings, values = cells.iloc[:, : table.heading_count], cells.iloc[:, table.heading_count :]
    caveats = cells.get(CAVEAT_COLUMN, pd.Series("", cells.index))
    stubs = pd.DataFrame(
        {
            "section": [", ".join(row[:-1]) for row in headings.values],
            "label": headings.values[:, -1],
            "caveats": [text.split("; ") if text else [] for text in caveats],
        }
    )
    values = values[[column for column in values.columns if column != CAVEAT_COLUMN]]
    floats: list[str] = []
    for columns in _iter_column_chunks(values.replace(r"(?<!\w)-(?=\d)", "−", regex=True)):
        label_width = _PAGE_WIDTH - _measure_columns(columns)
        rows = columns[(columns != "").any(axis="columns")]
        for chunk in _iter_row_chunks(stubs, rows, label_width):
            number = len(floats) + 1
            caption = table.caption if number == 1 else f"{table.caption} (Continued.)"
            name = label if number == 1 else f"{label}-{number}"
            floats.append(_format_float(stubs.loc[chunk.index], chunk, caption, name))
    return "\n".join(floats)


def _measure_text(text: str) -> float:
    return sum(map(_measure_character, text))


def _measure_character(character: str) -> float:
    if character.isascii() or character in _CHARACTER_WIDTHS:
        return _CHARACTER_WIDTHS.get(character, _DEFAULT_CHARACTER_WIDTH)
    if (escaped := _escape_character(character)).startswith("{[U+"):
        return _measure_text(escaped[1:].partition("}")[0])
    return 1.05 if character.isupper() else 0.8


def _shorten_heading(heading: str) -> str:
    is_short = len(heading) <= _MAX_HEADING_LENGTH
    return heading if is_short else f"{heading[:12]}…{heading[-14:]}"


def _iter_column_groups(values: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each upper heading with its columns. A column without one is a group by itself."""
    for _, columns in groupby(values.columns, lambda column: column[0] or column):
        group = values[list(columns)]
        yield _shorten_heading(group.columns[0][0]), group


def _measure_columns(values: pd.DataFrame) -> float:
    total = 0.0
    for heading, group in _iter_column_groups(values):
        widths = [
            max(map(_measure_text, [*name.split(), *group[upper, name]])) + _COLUMN_GAP
            for upper, name in group.columns
        ]
        total += max(sum(widths), _measure_text(heading) + _COLUMN_GAP)
    return total


def _iter_column_chunks(values: pd.DataFrame) -> Iterator[pd.DataFrame]:
    columns: list[Any] = []
    for _, group in _iter_column_groups(values):
        width = _measure_columns(values[[*columns, *group.columns]])
        if columns and width > _PAGE_WIDTH - _MIN_LABEL_WIDTH:
            yield values[columns]
            columns = []
        columns += group.columns.tolist()
    yield values[columns]


def _iter_row_chunks(
    stubs: pd.DataFrame, values: pd.DataFrame, label_width: float
) -> Iterator[pd.DataFrame]:
    """Yield the rows of `values` in chunks; a section is divided only if it fills a float."""

    def count_lines(text: str, width: float) -> int:
        # Ragged lines leave up to a third of the width unused.
        return 1 if _measure_text(text) <= width else 1 + int(1.5 * _measure_text(text) / width)

    indices: list[int] = []
    used_count = 0.0
    for section, rows in values.groupby(stubs.section, sort=False):
        heading_count = count_lines(str(section), _COLUMN_WIDTH) + 0.5
        counts = [count_lines(label, label_width) for label in stubs.label[rows.index]]
        if indices and used_count + heading_count + sum(counts) > _MAX_LINE_COUNT:
            yield values.loc[indices]
            indices, used_count = [], 0
        used_count += heading_count
        for index, count in zip(rows.index, counts, strict=True):
            if indices and used_count + count > _MAX_LINE_COUNT:
                yield values.loc[indices]
                indices, used_count = [], heading_count
            indices.append(index)
            used_count += count
    yield values.loc[indices]


def _format_float(stubs: pd.DataFrame, values: pd.DataFrame, caption: str, label: str) -> str:
    """`stubs` has the `section`, `label` and `caveats` of each row of `values`."""
    row_caveats = stubs.caveats
    caveats = list(dict.fromkeys(caveat for listed in row_caveats for caveat in listed))
    common = [caveat for caveat in caveats if all(caveat in listed for listed in row_caveats)]
    marks = {c: str(n) for n, c in enumerate((c for c in caveats if c not in common), start=1)}
    row_marks = pd.Series(
        [",".join(marks[c] for c in listed if c in marks) for listed in row_caveats], stubs.index
    )

    values_width = _measure_columns(values)
    natural_width = max(map(_measure_text, stubs.label + row_marks))
    is_column = values_width + natural_width <= _COLUMN_WIDTH
    label_width = min(natural_width, _PAGE_WIDTH - values_width)
    labels = stubs.label.map(escape_latex)
    labels += row_marks.map(lambda text: text and rf"\textsuperscript{{{text}}}")
    label_format = "l"
    if label_width < natural_width:
        label_format, labels = f"p{{{label_width:.1f}em}}", r"\raggedright " + labels

    total_width = values_width + label_width
    lines = _format_tabular(values, labels, stubs.section, label_format, total_width)
    notes = [escape_latex(f"All rows: {caveat}.") for caveat in common]
    notes += [rf"\textsuperscript{{{n}}}{escape_latex(caveat)}." for caveat, n in marks.items()]
    if notes:
        lines.append(rf"\par\smallskip {' '.join(notes)}")
    spare_width = (_COLUMN_WIDTH if is_column else _PAGE_WIDTH) - total_width
    gap = min(_COLUMN_GAP + spare_width / values.shape[1], 2 * _COLUMN_GAP)
    environment = "table" if is_column else "table*"
    return "\n".join(
        [
            rf"\begin{{{environment}}}[tp]",
            rf"\caption{{{escape_latex(caption)}}}",
            rf"\label{{tab:{label}}}",
            r"\smallskip\centering\fontsize{8}{10}\selectfont",
            rf"\setlength{{\tabcolsep}}{{{gap / 2:.2f}em}}",
            *lines,
            rf"\end{{{environment}}}",
            "",
        ]
    )


def _format_tabular(
    values: pd.DataFrame,
    labels: pd.Series,
    sections: pd.Series,
    label_format: str,
    total_width: float,
) -> list[str]:
    headings = ["", *(_format_heading(name, values[upper, name]) for upper, name in values.columns)]
    lines = [
        rf"\begin{{tabular}}{{@{{}}{label_format}{'r' * values.shape[1]}@{{}}}}",
        r"\toprule",
        *_format_group_headings(values),
        rf"{' & '.join(headings)} \\",
        r"\midrule",
    ]
    rows = zip(sections, labels, values.values, strict=True)
    for index, (section, label, cells) in enumerate(rows):
        if index == 0 or section != sections.iloc[index - 1]:
            lines += [r"\addlinespace"] * (index > 0)
            lines.append(_format_section(section, len(headings), total_width))
        lines.append(rf"{' & '.join([label, *map(escape_latex, cells)])} \\")
    return [*lines, r"\bottomrule", r"\end{tabular}"]


def _format_heading(name: str, cells: Sequence[str] | pd.Series) -> str:
    if " " not in name or _measure_text(name) <= max(map(_measure_text, cells)):
        return escape_latex(name)
    return rf"\shortstack[r]{{{r'\\'.join(map(escape_latex, name.split()))}}}"


def _format_group_headings(values: pd.DataFrame) -> list[str]:
    headings, rules, start = [""], [], 2
    for heading, group in _iter_column_groups(values):
        width = group.shape[1]
        edge = "@{}" * (start + width - 2 == values.shape[1])
        headings.append(rf"\multicolumn{{{width}}}{{c{edge}}}{{{escape_latex(heading)}}}")
        rules += [rf"\cmidrule(l){{{start}-{start + width - 1}}}"] * bool(heading)
        start += width
    return [rf"{' & '.join(headings)} \\", "".join(rules)] if rules else []


def _format_section(section: str, column_count: int, total_width: float) -> str:
    text, alignment = rf"\textbf{{{escape_latex(section)}}}", "l"
    # Bold type is about a sixth wider.
    if 1.17 * _measure_text(section) > total_width:
        text, alignment = rf"{{\raggedright {text}\par}}", f"p{{{total_width:.1f}em}}"
    return rf"\multicolumn{{{column_count}}}{{@{{}}{alignment}@{{}}}}{{{text}}} \\"
