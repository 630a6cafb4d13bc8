"""The figures of docs/web.md, from a real `avdd serve`.

Usage: python benchmarks/web.py {browser,latency,load,scale,crashes} [CORPORA_DIRECTORY]

    browser   PVQD sessions through Chromium's microphone, against `avdd assess` on the same takes.
    latency   The time to check a take, and from the last upload to the results.
    load      Fifty patients who upload a whole visit at once.
    scale     The worklist and a patient's page, with 100 and with 10,000 patients.
    crashes   Fifty visits, while the server and its workers are killed at random.

The first two need CORPORA_DIRECTORY, with pvqd-native/ID.flac and pvqd-timing.csv.
"""

import argparse
import io
import itertools
import sqlite3
import sys
import tempfile
import threading
import time
import uuid
from collections import Counter
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import av
import numpy as np
import pandas as pd
import psutil
import soundfile
import soxr
from timing import ROOT

import avdd
from avdd.clinic.assessment.results import VisitResult

sys.path.append(str(ROOT / "tests"))
import web_support as support
from web_support import STEPS, Browser, ClinicianClient, PatientClient, Server

_SAMPLE_RATE = 48_000
_PATIENT_COUNT = 50
_VISITS_PER_PATIENT = 10
_MARGIN_SECONDS = 0.4


@contextmanager
def run_site(
    directory: Path, severity: bool, workers: int = 1
) -> Generator[tuple[Server, ClinicianClient]]:
    """Yield a new server, and its administrator's client."""
    with Server(directory, f"severity = {str(severity).lower()}\nworkers = {workers}") as server:
        clinician = ClinicianClient(server.url)
        clinician.set_up(server.get_setup_link())
        yield server, clinician


def get_cpu_seconds(server: Server) -> float:
    """Return the CPU time that `server` and its workers have used."""
    processes = [psutil.Process(server.process.pid), *server.get_workers()]
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def read_sessions(corpora: Path) -> Iterator[tuple[str, dict[str, np.ndarray]]]:
    """Yield the ID of each PVQD session, and its takes."""
    timing = pd.read_csv(corpora / "pvqd-timing.csv", index_col=0).dropna()
    for path in sorted((corpora / "pvqd-native").glob("*.flac")):
        if path.stem not in timing.index:
            continue
        samples, sample_rate = soundfile.read(path, always_2d=True)
        samples = soxr.resample(samples[:, 0], sample_rate, _SAMPLE_RATE)
        bounds = timing.loc[path.stem].to_numpy(float).reshape(-1, 2)
        # The quietest 0.2 s stands for the room, in the silence task and around the others.
        frames = samples[: len(samples) // 9600 * 9600].reshape(-1, 9600)
        room = min((frame for frame in frames if frame.std() > 1e-6), key=np.std)
        room = np.concatenate([room, room[::-1]])
        pause = np.resize(room, round(2 * _MARGIN_SECONDS * _SAMPLE_RATE))
        intervals = {"vowel_a": bounds[0], "phrase": (bounds[2:].min(), bounds[2:].max())}
        takes = {"silence": np.resize(room, 4 * _SAMPLE_RATE)}
        for audio_type, (start, end) in intervals.items():
            end = min(end, start + 4.5) if audio_type == "vowel_a" else end
            task = samples[round(start * _SAMPLE_RATE) : round(end * _SAMPLE_RATE)]
            takes[audio_type] = np.concatenate([pause[: len(pause) // 2], task, pause])
        yield path.stem, takes


def encode_webm(samples: np.ndarray) -> bytes:
    """Return `samples` as Chromium uploads them: floating-point stereo PCM in Matroska."""
    buffer = io.BytesIO()
    with av.open(buffer, "w", "matroska") as container:
        stream = container.add_stream("pcm_f32le", _SAMPLE_RATE, layout="stereo")
        for block in np.array_split(samples.astype(np.float32), len(samples) // 2880):
            frame = av.AudioFrame.from_ndarray(np.repeat(block, 2)[None], "flt", "stereo")
            frame.sample_rate = _SAMPLE_RATE
            container.mux(stream.encode(frame))
    return buffer.getvalue()


def read_latest_result(server: Server) -> VisitResult:
    """Return the result of the newest visit, once it is analysed."""
    server.wait_for_analyses(600)
    return VisitResult.from_json(server.query("SELECT result FROM web_visit ORDER BY id")[-1][0])


def record_in_browser(browser: Browser, link: str, contents: dict[str, bytes]) -> None:
    """Record a visit, and send anyway what fails its check three times."""
    browser.open(link)
    browser.give_consent()
    for step, audio_type in STEPS.items():
        browser.record(step, contents[audio_type])
        next_screen = f"#rating, #task:not([data-step={step}])"
        while browser.find(f"{next_screen}, [role=alert] p").tag_name == "p":
            print(f"  {step}: {browser.find('[role=alert] p').text}")
            if "Send it anyway" in browser.get_text():
                browser.click("[data-action=override]")
            else:
                browser.record(step, contents[audio_type], "again")
    browser.finish()


def benchmark_browser(directory: Path, options: argparse.Namespace) -> None:
    """Print the difference in CPPS and severity between the web application and `avdd assess`."""
    with run_site(directory, severity=True) as (server, clinician), Browser(directory) as browser:
        for name, takes in itertools.islice(read_sessions(options.corpora), options.sessions):
            contents = {
                key: support.encode_audio(take, _SAMPLE_RATE) for key, take in takes.items()
            }
            record_in_browser(browser, clinician.create_link(clinician.add_patient()), contents)
            result = read_latest_result(server)
            for audio_type, content in contents.items():
                (directory / f"{audio_type}.wav").write_bytes(content)
            table = pd.DataFrame({"audio_type": list(takes), "speaker": name})
            table.assign(path=table.audio_type + ".wav").to_csv(
                directory / "takes.csv", index=False
            )
            expected = avdd.assess(directory / "takes.csv").set_index("audio_type")
            keys = [("vowel_a", "cpps_db"), ("phrase", "cpps_db"), ("phrase", "severity")]
            cells = [
                f"{' '.join(key)} {np.float64(result.get_value(*key)):.2f} "
                f"({np.float64(result.get_value(*key)) - expected.loc[key]:+.3f})"
                for key in keys
            ]
            print(name, *cells, sep=" | ", flush=True)


def benchmark_latency(directory: Path, options: argparse.Namespace) -> None:
    """Print the wall and CPU time of checks and analyses. The first visit warms the server up."""
    seconds: dict[str, list[tuple[float, float]]] = {}
    with run_site(directory, severity=True) as (server, clinician):

        @contextmanager
        def time_step(name: str) -> Generator[None]:
            cpu_start, start = get_cpu_seconds(server), time.perf_counter()
            yield
            timing = time.perf_counter() - start, get_cpu_seconds(server) - cpu_start
            seconds.setdefault(name, []).append(timing)

        sessions = itertools.islice(read_sessions(options.corpora), options.sessions + 1)
        for index, (_, takes) in enumerate(sessions):
            patient = PatientClient(clinician.create_link(clinician.add_patient()))
            patient.give_consent()
            for step, audio_type in STEPS.items():
                content, is_accepted = encode_webm(takes[audio_type]), False
                while not is_accepted:
                    upload_id = uuid.uuid4()
                    with time_step(f"check of {audio_type}"):
                        is_accepted = patient.upload(step, content, upload_id).json()["is_accepted"]
                    is_accepted |= patient.call("POST", f"recordings/{upload_id}/accept").ok
            with time_step("results after the last upload"):
                patient.finish().raise_for_status()
                read_latest_result(server)
            if index == 0:
                seconds.clear()
    for name, timings in seconds.items():
        wall, cpu = np.transpose(timings)
        print(
            f"{name}: median {np.median(wall):.2f} s, maximum {wall.max():.2f} s; "
            f"CPU median {np.median(cpu):.2f} s, maximum {cpu.max():.2f} s"
        )


def benchmark_load(directory: Path, options: argparse.Namespace) -> None:
    """Print the statuses and the slowest reply when fifty patients upload at once."""
    contents = {name: support.synthesize_recording(name) for name in STEPS.values()}
    barrier = threading.Barrier(_PATIENT_COUNT)

    def record_visit(link: str) -> list[tuple[int, float]]:
        patient = PatientClient(link)
        barrier.wait()
        responses = [patient.give_consent()]
        responses += [patient.upload(step, contents[name]) for step, name in STEPS.items()]
        responses.append(patient.finish())
        return [(response.status_code, response.elapsed.total_seconds()) for response in responses]

    with run_site(directory, severity=False) as (server, clinician):
        links = [clinician.create_link(clinician.add_patient()) for _ in range(_PATIENT_COUNT)]
        with ThreadPoolExecutor(_PATIENT_COUNT) as executor:
            replies = [reply for visit in executor.map(record_visit, links) for reply in visit]
        statuses, seconds = zip(*replies, strict=True)
        print(f"statuses {dict(Counter(statuses))}; slowest reply {max(seconds):.1f} s")
        print(f"stored recordings: {len(server.query('SELECT id FROM web_recording'))}")


def copy_row(database: sqlite3.Connection, table: str, ids: range, **expressions: str) -> None:
    """Insert a copy of row 1 of `table` for each of `ids`, which `expressions` refer to as `n`."""
    columns = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
    values = [({"id": "n"} | expressions).get(column, f'"{column}"') for column in columns]
    database.execute(
        f"WITH RECURSIVE ids(n) AS (SELECT {ids.start} UNION ALL SELECT n + 1 FROM ids "
        f"WHERE n + 1 < {ids.stop}) INSERT INTO {table} SELECT {', '.join(values)} "
        f"FROM ids, {table} WHERE id = 1"
    )


def copy_patients(server: Server, count: int) -> None:
    """Bring the site from one to `count` patients, each with one visit to review."""
    patient_ids = range(2, count + 1)
    path = server.data_directory / "avdd.sqlite3"
    with closing(sqlite3.connect(path)) as database, database:
        copy_row(database, "web_patient", patient_ids, pseudonym="lower(hex(randomblob(16)))")
        copy_row(
            database,
            "web_visit",
            range(2, count * _VISITS_PER_PATIENT + 1),
            patient_id=f"(n - 1) / {_VISITS_PER_PATIENT} + 1",
            date=f"date('2026-01-01', (n % {_VISITS_PER_PATIENT}) || ' months')",
        )
        copy_row(
            database,
            "web_worklistitem",
            patient_ids,
            patient_id="n",
            visit_id=f"n * {_VISITS_PER_PATIENT}",
            reason="10 * (1 + n % 3)",
        )
        # User 2 has every second patient. User 3 has ten, the worst case for a scan of the list.
        copy_row(
            database,
            "web_patient_clinicians",
            patient_ids,
            patient_id="n",
            user_id="CASE WHEN n % 2 THEN 2 WHEN n <= 20 THEN 3 ELSE 1 END",
        )


def create_pages(
    server: Server, administrator: ClinicianClient, patient_count: int
) -> dict[str, tuple[ClinicianClient, str]]:
    """Fill a site with copies of one analysed visit, and return each page's client and URL."""
    patient = PatientClient(administrator.create_link(administrator.add_patient()))
    patient.give_consent()
    for step, audio_type in STEPS.items():
        patient.upload(step, support.synthesize_recording(audio_type))
    patient.finish().raise_for_status()
    server.wait_for_analyses()
    clients = {"administrator": administrator}
    clients |= {name: administrator.add_clinician(name) for name in ("half_of_all", "ten_patients")}
    copy_patients(server, patient_count)
    pages = {f"worklist, {name}": (client, server.url) for name, client in clients.items()}
    return pages | {"patient's page": (clients["half_of_all"], f"{server.url}/patients/51/")}


def benchmark_scale(directory: Path, options: argparse.Namespace) -> None:
    """Print the median time of each page. Requests alternate, so other load affects both sites."""
    with (
        run_site(directory / "small", severity=False) as small_site,
        run_site(directory / "large", severity=False) as large_site,
    ):
        sites = create_pages(*small_site, 100), create_pages(*large_site, 10_000)
        for name in sites[0]:
            responses = [client.get(url) for client, url in [site[name] for site in sites] * 30]
            assert all(response.ok for response in responses)
            seconds = [response.elapsed.total_seconds() for response in responses]
            small_ms, large_ms = 1000 * np.median(np.reshape(seconds, (-1, 2)), axis=0)
            print(f"{name}: {small_ms:.0f} ms, then {large_ms:.0f} ms ({large_ms / small_ms:.2f}×)")


def benchmark_crashes(directory: Path, options: argparse.Namespace) -> None:
    """Print what is lost or left unanalysed after `kill -9` at random moments."""
    with run_site(directory, severity=False, workers=2) as (server, clinician):
        acknowledged_ids, kill_counts = support.run_visits_with_kills(
            server, clinician, _PATIENT_COUNT, kill_count=10, seed=0
        )
        server.wait_for_analyses(1800)
        lost_ids = support.find_lost_recordings(server, acknowledged_ids)
        print(
            f"kills {dict(kill_counts)}; acknowledged {len(acknowledged_ids)}; lost {len(lost_ids)}"
        )
        print("visits", server.query("SELECT status, count(*) FROM web_visit GROUP BY status"))


def main() -> None:
    suites = {
        "browser": benchmark_browser,
        "latency": benchmark_latency,
        "load": benchmark_load,
        "scale": benchmark_scale,
        "crashes": benchmark_crashes,
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suite", choices=suites)
    parser.add_argument("corpora", type=Path, nargs="?")
    parser.add_argument("--sessions", type=int, default=4, help="PVQD sessions to use")
    options = parser.parse_args()
    if options.suite in ("browser", "latency") and options.corpora is None:
        parser.error(f"{options.suite} needs CORPORA_DIRECTORY")
    with tempfile.TemporaryDirectory() as directory:
        suites[options.suite](Path(directory), options)


if __name__ == "__main__":
    main()
