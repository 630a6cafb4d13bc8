"""Errors that the user can fix, and how they are reported."""

import difflib
import errno
import sys
from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager

MAX_PROBLEMS_SHOWN = 40


class AvddError(Exception):
    """An error in the input. Its message is shown as it is, without a traceback."""


class InsufficientDataError(AvddError):
    """The training rows of a fit lack a class."""


class MissingCorpusError(AvddError):
    """A corpus is not at its configured path."""


class UntrustedModelError(AvddError):
    """A model needs code from a module that the user has not said to trust."""


def raise_if_any(problems: Sequence[str]) -> None:
    """Raise one AvddError that lists `problems`, unless there are none."""
    if len(problems) == 1:
        raise AvddError(problems[0])
    if problems:
        lines = [f"  - {problem}" for problem in problems[:MAX_PROBLEMS_SHOWN]]
        if len(problems) > MAX_PROBLEMS_SHOWN:
            lines.append(f"  ... and {len(problems) - MAX_PROBLEMS_SHOWN} more")
        raise AvddError("\n".join([f"{len(problems)} problems:", *lines]))


def format_suggestion(value: object, valid_values: Iterable[str]) -> str:
    """Return a sentence that names the valid value closest to `value`, or else all of them."""
    choices = list(valid_values)
    matches = difflib.get_close_matches(str(value).lower(), choices, n=1)
    return f"Did you mean '{matches[0]}'?" if matches else f"Choose from: {', '.join(choices)}."


def format_root_cause(error: BaseException) -> str:
    """Return the type and first line of the innermost exception that led to `error`."""
    while cause := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
        error = cause
    return f"{type(error).__name__}: {str(error).strip().partition('\n')[0].rstrip('.')}"


@contextmanager
def exit_on_user_error() -> Generator[None]:
    """Turn an AvddError, a full disk, a denied file or Ctrl-C into SystemExit with one line."""
    try:
        yield
    except AvddError as error:
        sys.exit(f"avdd: {error}")
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            sys.exit(
                "avdd: the disk is full. Free some space and run again: finished work is kept."
            )
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise
        # `filename2` is the target of a rename, which Windows denies while a program has it open.
        sys.exit(
            f"avdd: {error.filename2 or error.filename or 'a file'}: {error.strerror}. Check its "
            "permissions and those of its directory, and close it in any other program."
        )
    except KeyboardInterrupt:
        sys.exit("avdd: interrupted. Run again to resume.")
