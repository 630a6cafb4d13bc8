"""The `assess` subcommand."""

import argparse
from pathlib import Path

from avdd.cli.options import add_audio_options
from avdd.core.errors import AvddError


def add_commands(commands: argparse._SubParsersAction) -> None:
    """Add `assess` to `commands`."""
    parser = commands.add_parser(
        "assess", help="measure voices, grade their severity, and write a page per speaker"
    )
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="recordings or directories, each file one speaker; or one table with the columns "
        "path, speaker and date",
    )
    parser.add_argument(
        "--output",
        "-o",
        type=Path,
        default=Path("assessment"),
        metavar="DIRECTORY",
        help="for the history, measures.csv, changes.csv and the pages (default: %(default)s)",
    )
    parser.add_argument("--speaker", metavar="NAME", help="make the files one visit of NAME")
    parser.add_argument("--date", help="the date of the visit, such as 2026-03-02")
    parser.add_argument("--visit", metavar="NAME", help="the name of the visit, such as pre")
    parser.add_argument("--sex", help="female or male, for the reference intervals")
    parser.add_argument("--age", type=float, metavar="YEARS", help="a child gets no flags")
    parser.add_argument(
        "--pitch-range",
        nargs=2,
        type=float,
        metavar=("LOW", "HIGH"),
        help="the pitch floor and ceiling in Hz (default: estimated for each voice)",
    )
    parser.add_argument(
        "--reference",
        type=Path,
        metavar="DIRECTORY",
        help="an assessment of your own healthy speakers, for the reference intervals",
    )
    parser.add_argument(
        "--remove",
        action="store_true",
        help="delete the visit of --speaker on --date, or without a date all of their visits",
    )
    parser.add_argument(
        "--language",
        default="en",
        metavar="CODE",
        help="the language of the sentences, for the published cut-offs (default: %(default)s)",
    )
    parser.add_argument(
        "--no-severity", action="store_true", help="skip the estimated CAPE-V ratings"
    )
    parser.add_argument(
        "--date-order",
        choices=("day_first", "month_first"),
        help="how to read a table's dates such as 03/04/2026",
    )
    add_audio_options(parser)
    parser.set_defaults(handler=_run_assessment)


def _run_assessment(options: argparse.Namespace) -> None:
    from avdd.clinic.assessment.outputs import MEASURES_FILE_NAME, get_page_name
    from avdd.clinic.assessment.runner import assess
    from avdd.clinic.assessment.tables import format_summary

    if options.remove:
        _run_removal(options)
        return
    if not options.files:
        raise AvddError("give recordings, or a table that lists them.")
    measures = assess(
        options.files,
        options.output,
        speaker=options.speaker,
        date=options.date,
        visit=options.visit,
        sex=options.sex,
        age=options.age,
        pitch_range=options.pitch_range,
        reference=options.reference,
        language=options.language,
        severity=not options.no_severity,
        channel=options.channel,
        date_order=options.date_order,
        encoder=options.encoder,
    )
    speakers = measures.speaker.unique()
    pages = f"{len(speakers):,} pages" if len(speakers) > 1 else get_page_name(speakers[0])
    print(format_summary(measures), end="\n\n")
    print(f"Wrote {MEASURES_FILE_NAME} and {pages} to {options.output}. They name patients.")


def _run_removal(options: argparse.Namespace) -> None:
    from avdd.clinic.assessment.inputs import VisitOptions
    from avdd.clinic.assessment.runner import remove_visits

    if options.files or not options.speaker:
        raise AvddError("--remove takes --speaker, and no files.")
    selection = VisitOptions(
        options.speaker, options.date or "", options.visit or "", date_order=options.date_order
    )
    count = remove_visits(options.output, selection)
    print(f"Removed {count} of the visits of {options.speaker} from {options.output}.")
