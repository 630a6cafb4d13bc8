"""HTTP transfers that resume, and that wait as long as the server asks."""

import json
import sys
import tempfile
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3 import BaseHTTPResponse
from urllib3.exceptions import InvalidHeader, MaxRetryError
from urllib3.util import Retry

from avdd import __version__
from avdd.core import limits
from avdd.core.errors import AvddError

# Zenodo asks for a version, and a URL that explains the client.
USER_AGENT = f"avdd/{__version__} (implements https://doi.org/10.5220/0011669300003414)"
_TIMEOUT_SECONDS = 60
_MAX_WAIT_SECONDS = 3600
_MAX_JSON_BYTES = 50_000_000
_TRANSIENT_STATUS_CODES = (408, 429, 500, 502, 503, 504)
_LOGIN_ADVICE = "Check the address, and whether this network needs a login."


class _RateLimitRetry(Retry):
    """Also obeys Zenodo's X-RateLimit-Reset, a Unix time, and reports each long wait."""

    def get_retry_after(self, response: BaseHTTPResponse) -> float | None:
        with suppress(InvalidHeader):
            if (seconds := super().get_retry_after(response)) is not None:
                return seconds
        reset_time = response.headers.get("X-RateLimit-Reset", "")
        if response.status != 429 or not reset_time.isdecimal():
            return None
        return min(max(int(reset_time) + 1 - time.time(), 0), _MAX_WAIT_SECONDS)

    def sleep(self, response: BaseHTTPResponse | None = None) -> None:
        if response is not None:
            seconds = self.get_retry_after(response) or self.get_backoff_time()
            if seconds > 10:
                print(f"HTTP {response.status}: waiting {seconds:.0f} s.", file=sys.stderr)
        super().sleep(response)


# Without advice from the server, the backoff lasts over an hour, which is Zenodo's longest window.
_REQUEST_RETRY = _RateLimitRetry(
    total=14,
    connect=3,
    read=5,
    other=0,
    status_forcelist=_TRANSIENT_STATUS_CODES,
    backoff_factor=2,
    backoff_max=600,
    retry_after_max=_MAX_WAIT_SECONDS,
    raise_on_status=False,
)
# For a response body that breaks off before adding a byte.
_BODY_RETRY = Retry(total=5, backoff_factor=1)


def fetch_size(url: str) -> int | None:
    """Return the Content-Length of `url`, if the server gives one."""
    with _send_request(url) as response:
        return int(response.headers.get("Content-Length", 0)) or None


def fetch_json(url: str, required_key: str) -> dict[str, Any]:
    """Return the JSON object at `url`, or raise AvddError if it lacks `required_key`."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "response.json")
        resume_download(url, path, max_size=_MAX_JSON_BYTES)
        with suppress(ValueError):
            if (
                isinstance(content := json.loads(path.read_bytes()), dict)
                and required_key in content
            ):
                return content
    raise AvddError(f"{url} did not return JSON with '{required_key}'. {_LOGIN_ADVICE}")


def resume_download(
    url: str,
    path: Path,
    size: int | None = None,
    on_progress: Callable[[int], object] = lambda byte_count: None,
    max_size: int = limits.MAX_ARCHIVE_BYTES,
) -> None:
    """Append the rest of `url` to the file `path`, which is created if it is missing.

    Args:
        url: The file's address.
        path: Holds its first bytes, from an earlier attempt.
        size: Its size in bytes, if known.
        on_progress: Called with each change in the size of `path`.
        max_size: The transfer stops past this many bytes, if `size` is unknown.

    Raises:
        AvddError: If the server refuses, sends a web page, or fails after all retries.
    """
    retry, largest_size = _BODY_RETRY, _get_size(path)
    while not (size and _get_size(path) >= size):
        with suppress(requests.RequestException):
            _append_response(url, path, size or max_size, on_progress)
            if not size:
                return
        if _get_size(path) > largest_size:
            retry, largest_size = _BODY_RETRY, _get_size(path)
            continue
        try:
            retry = retry.increment()
        except MaxRetryError:
            raise AvddError(f"{url} keeps ending early. Run again to resume.") from None
        retry.sleep()


def _get_size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _append_response(
    url: str, path: Path, max_size: int, on_progress: Callable[[int], object]
) -> None:
    offset = _get_size(path)
    with _send_request(url, offset) as response:
        if response.status_code == requests.codes.range_not_satisfiable:
            return
        is_resumed = response.status_code == requests.codes.partial_content
        on_progress(0 if is_resumed else -offset)
        with path.open("ab" if is_resumed else "wb") as file:
            for chunk in response.iter_content(16384):
                on_progress(file.write(chunk))
                if file.tell() > max_size:
                    return


@contextmanager
def _send_request(url: str, offset: int = 0) -> Generator[requests.Response]:
    headers = {"User-Agent": USER_AGENT, "Accept-Encoding": "identity"}
    headers |= {"Range": f"bytes={offset}-"} if offset else {}
    with requests.Session() as session:
        for prefix in ("http://", "https://"):
            session.mount(prefix, HTTPAdapter(max_retries=_REQUEST_RETRY))
        try:
            response = session.get(url, headers=headers, timeout=_TIMEOUT_SECONDS, stream=True)
        except requests.RequestException as error:
            raise AvddError(
                f"{url} could not be fetched ({type(error).__name__}). "
                "Check the address and the network; the next run resumes."
            ) from None
        with response:
            _check_response(url, response)
            yield response


def _check_response(url: str, response: requests.Response) -> None:
    if response.status_code == requests.codes.range_not_satisfiable:
        return
    if not response.ok:
        advice = "Check the address, or download the file by hand."
        if response.status_code in _TRANSIENT_STATUS_CODES:
            advice = "Run again later to resume."
        status = f"{response.status_code} {response.reason}"
        raise AvddError(f"{url} could not be fetched ({status}). {advice}")
    if response.headers.get("Content-Type", "").startswith("text/html"):
        raise AvddError(f"{url} returned a web page instead of the file. {_LOGIN_ADVICE}")
