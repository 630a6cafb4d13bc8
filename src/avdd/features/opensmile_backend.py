"""openSMILE's stock feature sets, without the work that its wrapper adds to each call.

The stock top-level configs copy every frame into levels that are never read. This config includes
the same descriptors and functionals and reads their levels directly, with bit-identical results.

No other module imports `opensmile.core`, which is not a public API. pyproject.toml therefore caps
the version, and tests/features/test_features.py compares the values with `Smile.process_signal`.
"""

import errno
import queue
import tempfile
import uuid
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import opensmile
from opensmile.core.lib import OpenSMILE

from avdd.core.errors import AvddError
from avdd.features.spec import ExtractorOptions

_CONFIG_DIRECTORY = Path(opensmile.__file__).parent / "core" / "config"
_CONFIG_HEADER = """[componentInstances:cComponentManager]
instance[dataMemory].type=cDataMemory
printLevelStats=0
"""
_SINK_TEMPLATE = """[componentInstances:cComponentManager]
instance[sink].type={sink_type}
[sink:{sink_type}]
reader.dmLevel={levels}
"""
# The in-memory sink looks up every column's name on each call, a sixth of all the work.
_OUTPUT_FILE_OPTION = "filename=\\cm[output{?}:output file]\nappend=1\n"
# The file sink's header is the column count and the row count.
_HEADER_LENGTH = 2
_EMPTY_HEADER = np.zeros(_HEADER_LENGTH, np.float32)


class OpenSmileExtractor:
    """An `Extractor` with a pool of openSMILE engines, one per concurrent call.

    Args:
        includes: Config files, relative to openSMILE's config directory.
        levels: The data memory levels whose values are concatenated.
    """

    options = ExtractorOptions()

    def __init__(self, includes: Sequence[str], levels: Sequence[str]) -> None:
        # The wrapper passes on ASCII paths only, but a config file may include any path.
        self._directory = tempfile.TemporaryDirectory(prefix="avdd-")
        if not self._directory.name.isascii():
            raise AvddError("openSMILE needs TMPDIR to be a directory with an ASCII path.")
        include_paths = ["shared/standard_external_wave_input.conf.inc", *includes]
        body = _CONFIG_HEADER + "".join(
            f"\\{{{_CONFIG_DIRECTORY / path}}}\n" for path in include_paths
        )
        names_config, values_config = (
            body + _SINK_TEMPLATE.format(sink_type=sink_type, levels=";".join(levels))
            for sink_type in ("cExternalSink", "cDatadumpSink")
        )
        self._config = values_config + _OUTPUT_FILE_OPTION
        self._idle_engines: queue.SimpleQueue[tuple[OpenSMILE, Path]] = queue.SimpleQueue()
        engine, _ = self._create_engine(names_config)
        column_count = engine.external_sink_get_num_elements("sink")
        self.columns = [
            engine.external_sink_get_element_name("sink", index) for index in range(column_count)
        ]
        engine.free()

    def _create_engine(self, config: str) -> tuple[OpenSMILE, Path]:
        output_path = Path(self._directory.name, uuid.uuid4().hex)
        output_path.with_suffix(".conf").write_text(config, encoding="utf-8")
        output_path.write_bytes(_EMPTY_HEADER.tobytes())
        engine = OpenSMILE()
        engine.initialize(
            str(output_path.with_suffix(".conf")), {"output": output_path}, loglevel=1
        )
        return engine, output_path

    def __call__(self, signal: np.ndarray) -> np.ndarray:
        """Return float32 values of shape (len(columns),) for a 16 kHz `signal` in [-1, 1)."""
        try:
            engine, output_path = self._idle_engines.get_nowait()
        except queue.Empty:
            engine, output_path = self._create_engine(self._config)
        samples = (signal * 32768).astype(np.int16)
        engine.external_audio_source_write_data("extsource", samples.tobytes())
        engine.external_audio_source_set_eoi("extsource")
        engine.run()
        # A reset recreates every component. The old sink appends a header, and closes the file.
        engine.reset()
        with output_path.open("r+b") as file:
            values = np.frombuffer(file.read(), np.float32)[_HEADER_LENGTH:-_HEADER_LENGTH]
            # The new sink has the file open, so Windows would refuse to delete it.
            file.truncate(_EMPTY_HEADER.nbytes)
        if len(values) != len(self.columns):
            raise OSError(errno.ENOSPC, "openSMILE could not write its values", str(output_path))
        self._idle_engines.put((engine, output_path))
        return values

    def __del__(self) -> None:
        while hasattr(self, "_idle_engines") and not self._idle_engines.empty():
            self._idle_engines.get()[0].free()


def create_compare_extractor(options: ExtractorOptions) -> OpenSmileExtractor:
    """Return the extractor of the paper's 6,373 ComParE functionals."""
    return OpenSmileExtractor(
        [f"compare/ComParE_2016_core.{part}.conf.inc" for part in ("lld", "func")],
        [f"is13_functionals{level}" for level in ("A", "B", "Nz", "F0", "LLD", "Delta")],
    )


def create_egemaps_extractor(options: ExtractorOptions) -> OpenSmileExtractor:
    """Return the extractor of the 88 functionals of eGeMAPS v02."""
    return OpenSmileExtractor(
        [
            f"{name}_core.{part}.conf.inc"
            for part in ("lld", "func")
            for name in ("gemaps/v01b/GeMAPSv01b", "egemaps/v02/eGeMAPSv02")
        ],
        [
            "gemapsv01b_functionalsF0",
            "gemapsv01b_functionalsLoudness",
            "egemapsv02_functionalsMeanStddevZ",
            "egemapsv02_functionalsMeanStddevVoiced",
            "egemapsv02_functionalsMeanUnvoiced",
            "gemapsv01b_temporalSet",
            "egemapsv02_leq",
        ],
    )
