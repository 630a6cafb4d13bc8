"""The `assess` subcommand."""

import argparse
from pathlib import Path

from avdd.cli.options import add_audio_options


def add_commands(commands: argparse._SubParsersAction) -> None:
    """Add `assess` to `commands`."""
    parser = commands.add_parser(
        "assess", help="measure voices, grade their severity, and write a page per speaker"
    )
    parser.add_argument(
        "files",
        nargs="+",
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
        help="for measures.csv, changes.csv and the pages (default: %(default)s)",
    )
    parser.add_argument(
        "--language",
        default="en",
        metavar="CODE",
        help="the language of the sentences, for the reference ranges (default: %(default)s)",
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
    from avdd.clinic.assessment.runner import assess
    from avdd.clinic.assessment.summary import format_summary

    measures = assess(
        options.files,
        options.output,
        language=options.language,
        severity=not options.no_severity,
        channel=options.channel,
        date_order=options.date_order,
        encoder=options.encoder,
    )
    print(format_summary(measures, options.output))
