"""The subcommands that use a trained model."""

import argparse
import sys
import warnings
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from avdd.cli.options import add_audio_options
from avdd.core.constants import DETECTION_COLUMNS, REGRESSION_COLUMNS
from avdd.core.errors import AvddError
from avdd.core.outputs import check_csv_output


def add_commands(commands: argparse._SubParsersAction) -> None:
    """Add `predict`, `calibrate` and `card` to `commands`."""
    predict = commands.add_parser("predict", help="score recordings with a trained model")
    predict.add_argument(
        "model",
        type=Path,
        metavar="MODEL",
        help="a final.model file, pretrained:severity or pretrained:screening",
    )
    predict.add_argument(
        "files", nargs="+", metavar="FILE", help="recordings, or directories of them"
    )
    predict.add_argument("--output", "-o", type=Path, help="write a CSV file instead of printing")
    predict.add_argument(
        "--operating-point",
        choices=("screening", "confirming", "equal_error"),
        help="decide at this threshold; the default weights both errors equally",
    )
    predict.add_argument(
        "--no-input-validation",
        dest="input_validation",
        action="store_false",
        help="also score what the model would decline; `reason` still says why it would",
    )
    _add_input_options(predict)
    predict.set_defaults(handler=_run_prediction)

    calibrate = commands.add_parser("calibrate", help="adapt a model to a site's recordings")
    calibrate.add_argument("model", type=Path, metavar="MODEL", help="a final.model file")
    calibrate.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="recordings of about 20 healthy speakers of the site, or directories of them; "
        "patients go in pathological/. Or one table with path, speaker and label",
    )
    calibrate.add_argument("--output", "-o", type=Path, required=True, metavar="NEW_MODEL")
    _add_input_options(calibrate)
    calibrate.set_defaults(handler=_run_calibration)

    card = commands.add_parser("card", help="show a model's training data and performance")
    card.add_argument("model", type=Path, metavar="MODEL")
    card.set_defaults(handler=_print_card)


def _add_input_options(parser: argparse.ArgumentParser) -> None:
    add_audio_options(parser)
    parser.add_argument(
        "--trust",
        action="append",
        default=[],
        metavar="MODULE",
        help="let the model run code from this Python module; may be repeated",
    )


def _run_prediction(options: argparse.Namespace) -> None:
    from avdd.core.io import write_csv
    from avdd.inference.formatting import describe_model, format_decision_counts, format_predictions
    from avdd.inference.prediction import predict
    from avdd.models.serialization import load_model

    output = options.output
    if output:
        check_csv_output(output, [DETECTION_COLUMNS, REGRESSION_COLUMNS])
    model = load_model(options.model, options.trust)
    point = options.operating_point
    with _print_warnings():
        predictions = predict(
            model,
            options.files,
            options.channel,
            options.encoder,
            point,
            input_validation=options.input_validation,
        )
    if not output:
        print(format_predictions(predictions, model, point))
        return
    try:
        write_csv(predictions, output)
    except OSError as error:
        raise AvddError(f"{output} cannot be written: {error.strerror}.") from None
    print(f"{format_decision_counts(predictions)}; written to {output}.")
    print(describe_model(model, point))


def _run_calibration(options: argparse.Namespace) -> None:
    from avdd.inference.formatting import describe_model
    from avdd.inference.site_calibration import calibrate

    with _print_warnings():
        model = calibrate(
            options.model,
            options.files,
            options.output,
            options.channel,
            options.encoder,
            options.trust,
        )
    print(f"Written to {options.output}.\n{describe_model(model)}")


@contextmanager
def _print_warnings() -> Generator[None]:
    """Print the block's warnings when it ends, without Python's source lines."""
    with warnings.catch_warnings(record=True) as caught:
        try:
            yield
        finally:
            for warning in caught:
                print(f"avdd: {warning.message}", file=sys.stderr)


def _print_card(options: argparse.Namespace) -> None:
    import yaml

    from avdd.models.serialization import read_model_card

    print(yaml.safe_dump(read_model_card(options.model), sort_keys=False, default_flow_style=None))
