import hashlib
import io
import json
import re
import threading
import time
import zipfile
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from support import run_workflow

from avdd import AvddError
from avdd.experiment.config.settings import CorpusSettings
from avdd.experiment.corpora.download import download_corpus, download_published_list

MEMBER_CONTENT = np.random.default_rng(0).bytes(200_000)
SVD_ARCHIVE_PATH = "/record/files/Reinke%20%C3%96dem.zip/content"
CORPORA = [("svd", "Reinke Ödem.zip"), ("voiced", "voiced-database-1.0.0.zip")]


def build_archive(checksum=None):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(zipfile.ZipInfo("db/voice001.dat"), MEMBER_CONTENT)
        digest = checksum or hashlib.sha256(MEMBER_CONTENT).hexdigest()
        archive.writestr(zipfile.ZipInfo("db/SHA256SUMS.txt"), f"{digest} voice001.dat\n")
    return content.getvalue()


class PublisherHandler(BaseHTTPRequestHandler):
    """Sends the server's queued responses first, and closes each transfer after `chunk_size`."""

    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        if self.server.queued_responses:
            self.send_content(*self.server.queued_responses.pop(0))
        elif (body := self.server.files.get(self.path)) is None:
            self.send_content(404, {})
        else:
            offset = int((self.headers["Range"] or "bytes=0-")[6:-1])
            self.send_content(206 if offset else 200, {}, body[offset:])

    def send_content(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(body[: self.server.chunk_size])

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), PublisherHandler) as server:
        server.requests, server.queued_responses, server.chunk_size = [], [], 60_000
        server.url = f"http://127.0.0.1:{server.server_port}"
        content = build_archive()
        entry = {"size": len(content), "checksum": f"md5:{hashlib.md5(content).hexdigest()}"}
        record = {"files": [entry | {"key": key} for key in ("data.zip", "Reinke Ödem.zip")]}
        server.files = {
            "/record": json.dumps(record).encode(),
            SVD_ARCHIVE_PATH: content,
            "/voiced.zip": content,
            "/list": b'{"meta_data": []}',
        }
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def sleep_durations(monkeypatch):
    durations = []
    monkeypatch.setattr(time, "sleep", durations.append)
    return durations


def download_from(server, kind, directory):
    url = server.url + {"svd": "/record", "voiced": "/voiced.zip"}[kind]
    download_corpus(kind, CorpusSettings(kind=kind, path=str(directory), url=url))


def test_the_download_target_fetches_the_selected_corpora(server, tmp_path):
    urls = {"svd": {"url": f"{server.url}/record"}, "voiced": {"url": f"{server.url}/voiced.zip"}}
    config = {"datasets": ["svd", "voiced"], "corpora": urls}
    assert "snakemake --cores 1 download" in run_workflow(tmp_path, config, "all", succeeds=False)
    assert not server.requests
    stdout = run_workflow(tmp_path, config, "download")
    assert "CC BY 4.0" in stdout
    assert "1 of 1 archives to fetch, 0.2 MB" in stdout
    for kind, name in CORPORA:
        assert (tmp_path / "corpora" / kind / name).read_bytes() == build_archive()


def test_a_partial_archive_is_resumed_and_fetched_once(server, tmp_path):
    (tmp_path / "Reinke Ödem.zip.part").write_bytes(build_archive()[:150_000])
    for _ in range(2):
        download_from(server, "svd", tmp_path)
    [headers] = [headers for path, headers in server.requests if path == SVD_ARCHIVE_PATH]
    assert headers["Range"] == "bytes=150000-"
    assert re.fullmatch(r"avdd/\d\S* \(.*https://\S+\)", headers["User-Agent"])


def test_a_rate_limit_is_awaited_as_the_server_asks(server, tmp_path, sleep_durations):
    reset_header = {"X-RateLimit-Reset": int(time.time()) + 900}
    server.queued_responses = [(429, {"Retry-After": 7} | reset_header), (429, reset_header)]
    download_published_list(f"{server.url}/list", tmp_path / "list.json")
    assert sleep_durations == [7, pytest.approx(900, abs=60)]
    assert json.loads((tmp_path / "list.json").read_text()) == {"meta_data": []}


def test_a_rate_limit_without_headers_is_awaited_for_an_hour(server, tmp_path, sleep_durations):
    server.queued_responses = [(429, {})] * 99
    with pytest.raises(AvddError, match=r"429.*Run again"):
        download_published_list(f"{server.url}/list", tmp_path / "list.json")
    assert 3600 < sum(sleep_durations) < 7200


def test_a_transfer_without_progress_ends(server, tmp_path, sleep_durations):
    server.chunk_size = 0
    with pytest.raises(AvddError, match="keeps ending early"):
        download_from(server, "voiced", tmp_path)


@pytest.mark.parametrize(("kind", "name"), CORPORA)
def test_a_download_with_a_wrong_checksum_is_discarded(server, tmp_path, kind, name):
    server.files[SVD_ARCHIVE_PATH] = server.files["/voiced.zip"] = build_archive("0" * 64)
    with pytest.raises(AvddError, match=f"{name} fails its checksum"):
        download_from(server, kind, tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("kind", "name"), CORPORA)
@pytest.mark.parametrize("content", [bytes(10), build_archive("0" * 64)], ids=["size", "digest"])
def test_a_corrupt_existing_archive_is_named_and_kept(server, tmp_path, kind, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(AvddError, match=f"{name} (has 10 bytes|fails its checksum)"):
        download_from(server, kind, tmp_path)
    assert (tmp_path / name).read_bytes() == content


@pytest.mark.parametrize("headers", [{"Content-Type": "text/html"}, {}])
def test_a_login_page_is_not_saved_as_a_list(server, tmp_path, headers):
    server.queued_responses = [(200, headers, b"<html>Log in</html>")]
    with pytest.raises(AvddError, match="login"):
        download_published_list(f"{server.url}/list", tmp_path / "list.json")
    assert not list(tmp_path.iterdir())


def test_a_login_page_does_not_replace_a_partial_archive(server, tmp_path):
    partial_path = tmp_path / "Reinke Ödem.zip.part"
    partial_path.write_bytes(build_archive()[:1000])
    login_page = (200, {"Content-Type": "text/html"}, b"<html>Log in</html>")
    server.queued_responses = [(200, {}, server.files["/record"]), login_page]
    with pytest.raises(AvddError, match="login"):
        download_from(server, "svd", tmp_path)
    assert partial_path.stat().st_size == 1000


def test_a_missing_file_is_requested_once(server, tmp_path):
    with pytest.raises(AvddError, match=r"404 Not Found\)\. Check the address"):
        download_published_list(f"{server.url}/missing", tmp_path / "list.json")
    assert len(server.requests) == 1
