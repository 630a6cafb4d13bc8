"""Citations inside plain text, and the bibliography that they need."""

import re
from importlib.resources import files

from avdd.experiment.reporting.latex import escape_latex

# A user's text never holds NUL, so it cannot be mistaken for a citation.
_CITATION = re.compile("\0(.*?)\0")


def cite(*keys: str) -> str:
    """Return a marker that cites the `keys` of references.bib; empty without any."""
    return f"\0{','.join(keys)}\0" if keys else ""


def remove_citations(text: str) -> str:
    """Return `text` without the markers of `cite`."""
    return _CITATION.sub("", text)


def format_cited_latex(text: str) -> str:
    """Return `text` as a LaTeX paragraph, with a citation command for each marker of `cite`."""
    parts = _CITATION.split(text)
    parts[::2] = map(escape_latex, parts[::2])
    parts[1::2] = (rf"~\cite{{{keys}}}" for keys in parts[1::2])
    body = "".join(parts).replace(". ", ".\n")
    return f"\\begin{{sloppypar}}\n{body}\n\\end{{sloppypar}}\n"


def format_bibliography(text: str) -> str:
    """Return the BibTeX entries that `text` cites, in the order of their first citation."""
    source = files(__package__).joinpath("references.bib").read_text(encoding="utf-8")
    entries = {re.split("[{,]", entry)[1]: entry.strip() for entry in source.split("\n\n")}
    keys = dict.fromkeys(key for keys in _CITATION.findall(text) for key in keys.split(","))
    return "\n\n".join(entries[key] for key in keys) + "\n"
