"""A feature set that a user's function computes."""

import hashlib
import json
import os
import threading
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from avdd.audio.bandwidth import ANALYSIS_RATE
from avdd.audio.base import DeclineReason, UnusableAudioError
from avdd.core.errors import AvddError
from avdd.core.fingerprint import hash_values
from avdd.core.sources import walk_files
from avdd.core.user_code import format_user_error, get_module_name, hash_user_code, import_callable
from avdd.features.spec import ExtractorOptions, UserFunction

# Shared by all functions, since those of one module may share its state.
_call_lock = threading.Lock()


class FeatureFunctionError(UnusableAudioError):
    """A user's function raised for one recording, or returned an invalid value."""


def _create_error(function_name: str, cause: str) -> FeatureFunctionError:
    return FeatureFunctionError(DeclineReason.FEATURE_FUNCTION_FAILED, f"{function_name} {cause}")


class FunctionExtractor:
    """An `Extractor` that calls `function(signal, sample_rate)`, which returns `{column: value}`.

    Unless `function` has its columns, the first call sets them.

    Raises:
        AvddError: If the function cannot be imported, or its source or `files` have changed.
    """

    def __init__(self, function: UserFunction, options: ExtractorOptions) -> None:
        self.digest = hash_user_code(function.name)
        if function.source_digest not in (None, self.digest.source):
            raise AvddError(
                f"{get_module_name(function.name)}, or a module that it imports, has changed since "
                "this model was trained, so its features may differ. Restore it, or train again."
            )
        self._function = replace(
            function, source_digest=self.digest.source, file_digests=_check_files(function)
        )
        self._compute = import_callable(function.name)
        self.options = options
        self.set_columns(list(function.columns))

    def set_columns(self, columns: list[str]) -> None:
        """Require `columns` of every later call, and record them in `options`."""
        self.columns = columns
        function = replace(self._function, columns=tuple(columns))
        self.options = replace(self.options, function=function)

    def __call__(self, signal: np.ndarray) -> np.ndarray:
        """Return shape (len(columns),) for a 16 kHz `signal`, or raise FeatureFunctionError."""
        name, parameters = self._function.name, json.loads(self._function.parameters)
        try:
            with nullcontext() if self._function.is_thread_safe else _call_lock:
                result = self._compute(signal.copy(), ANALYSIS_RATE, **parameters)
        except (Exception, SystemExit) as error:
            raise _create_error(name, f"raised {format_user_error(error)}") from None
        if not hasattr(result, "items") or not len(result):
            returned = "no columns" if isinstance(result, Mapping) else type(result).__name__
            raise _create_error(name, f"returned {returned}, not {{column: number}}")
        values = {str(column): self._convert(column, value) for column, value in result.items()}
        if "recording" in values:
            raise _create_error(name, "returned the reserved column 'recording'")
        if not self.columns:
            self.set_columns(list(values))
        if differences := sorted(values.keys() ^ set(self.columns)):
            cause = f"must return the same columns for every recording, but '{differences[0]}' is"
            state = "new" if differences[0] in values else "missing"
            raise _create_error(name, f"{cause} {state}")
        return np.array([values[column] for column in self.columns], np.float32)

    def _convert(self, column: object, value: object) -> float:
        array = np.asarray(value, object if isinstance(value, list | tuple) else None)
        if array.shape or array.dtype.kind not in "biuf":
            returned = f"shape {array.shape}" if array.shape else type(value).__name__
            cause = f"returned {returned} for '{column}', not one number"
            raise _create_error(self._function.name, cause)
        if not abs(number := float(array)) <= float(np.finfo(np.float32).max):
            cause = f"returned {number} for '{column}', not a finite float32 number"
            raise _create_error(self._function.name, cause)
        return number


def hash_function_inputs(function: UserFunction) -> str:
    """Return a hash of the `parameters` of `function`, and of the content of its `files`."""
    return hash_values(function.parameters, [_hash_path(function, path) for path in function.files])


def _check_files(function: UserFunction) -> tuple[str, ...]:
    """Return the digests of `function.files`, or raise AvddError if one is not the stored one."""
    if not function.file_digests:
        return tuple(_hash_path(function, path) for path in function.files)
    for path, digest in zip(function.files, function.file_digests, strict=True):
        if path and _hash_path(function, path) != digest:
            raise AvddError(
                f"{path}, which {function.name} reads, has changed since this model was trained, "
                "so its features may differ. Restore it, or train again."
            )
    return function.file_digests


def _hash_path(function: UserFunction, path: str) -> str:
    if not Path(path).exists():
        raise AvddError(f"{path}, which {function.name} lists in `files`, does not exist.")
    try:
        return hash_values(
            [
                (os.path.relpath(file.path, path), _hash_content(file.path, file.get_signature()))
                for file in walk_files(Path(path))
            ]
        )
    except OSError as error:
        raise AvddError(f"{error.filename} cannot be read: {error.strerror}.") from None


@cache
def _hash_content(path: str, _signature: str) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def create_extractor(options: ExtractorOptions) -> FunctionExtractor:
    """Return the extractor of `options.function`."""
    assert options.function
    return FunctionExtractor(options.function, options)
