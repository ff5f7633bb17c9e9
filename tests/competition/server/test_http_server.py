"""The real server, on loopback."""

import http.client
import shutil
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import psutil
import pytest

from tests.competition.helpers import FIXTURES, Server, wait_until
from workshop_utils.competition import limits
from workshop_utils.competition.server.database import Database
from workshop_utils.errors import WorkshopError


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("server")
    (directory / "drive").mkdir()
    shutil.copy(FIXTURES / "entry-1.safetensors", directory / "drive")
    options = ["--load", str(directory / "drive"), "--dir", str(directory / "contest")]
    with Server(*options, "--url", "example.org/verse", "--cutoff", "20") as server:
        server.directory = directory / "contest"
        yield server


def start_request(server, path, size=None):
    """Send only the header. With no `size`, the body is chunked."""
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.putrequest("POST", path)
    if size is None:
        connection.putheader("Transfer-Encoding", "chunked")
    else:
        connection.putheader("Content-Length", str(size))
    connection.endheaders()
    return closing(connection)


def get_projector(server):
    with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        connection.request("GET", "/projector")
        return connection.getresponse().read().decode()


def test_server_loads_directory_replays_it_and_locks_contest(server):
    wait_until(lambda: "✓ Verified" in get_projector(server))
    page = get_projector(server)
    assert "http://example.org/verse" in page and "Entries close at" in page
    with pytest.raises(WorkshopError, match="Another `workshop host`"):
        Database(server.directory)


@pytest.mark.parametrize(
    ("path", "limit"),
    [
        ("/vote", limits.FORM_BYTES),
        ("/unknown", limits.FORM_BYTES),
        ("/host/codes", limits.CODES_BYTES),
        ("/file?name=a", limits.FILE_BYTES),
    ],
)
def test_oversized_body_is_refused_at_its_header(server, path, limit):
    with start_request(server, path, limit + 1) as connection:
        assert connection.getresponse().status == 413


def test_chunked_body_is_refused_at_its_routes_limit(server):
    with start_request(server, "/vote") as connection:
        connection.send(b"3938700\r\n" + b"a" * limits.FORM_BYTES)  # a chunk of 60 MB
        assert connection.getresponse().status == 413


@pytest.mark.skipif(not psutil.LINUX, reason="lists deleted open files in /proc")
def test_concurrent_uploads_share_bounded_temporary_space(server):
    if shutil.disk_usage(tempfile.gettempdir()).free < 2 * limits.SPOOL_BYTES:
        pytest.skip("the temporary directory has too little space")

    def count_spool_files():
        descriptors = Path(f"/proc/{server.process.pid}/fd").iterdir()
        return sum(str(path.resolve()).endswith("(deleted)") for path in descriptors)

    baseline = count_spool_files()
    with ExitStack() as stack:
        for _ in range(limits.SPOOL_BYTES // limits.FILE_BYTES):
            upload = stack.enter_context(
                start_request(server, "/file", limits.FILE_BYTES)
            )
            upload.send(bytes(2**20))
        wait_until(lambda: count_spool_files() == baseline + 2)
        for size in 2**20, None:
            with start_request(server, "/file", size) as connection:
                assert connection.getresponse().status == 503
        with start_request(server, "/vote", 1) as connection:
            connection.send(b"a")
            assert connection.getresponse().status == 403  # it reached the app
    wait_until(lambda: count_spool_files() == baseline)
    with start_request(server, "/file", 2**20) as connection:
        connection.send(bytes(2**20))
        assert connection.getresponse().status == 403
