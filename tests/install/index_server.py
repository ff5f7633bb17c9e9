"""A stand-in package index on loopback, and the small wheels that it serves."""

import io
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


def build_wheel(name, version, requires=(), tag="py3-none-any", requires_python=">=3"):
    """Return the file name and the bytes of a wheel with one empty module."""
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    metadata += [f"Requires-Python: {requires_python}"]
    metadata += [f"Requires-Dist: {requirement}" for requirement in requires]
    info = f"{name}-{version}.dist-info"
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as wheel:
        wheel.writestr(f"{name}.py", "")
        wheel.writestr(f"{info}/METADATA", "\n".join(metadata) + "\n")
        wheel.writestr(
            f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n"
        )
        wheel.writestr(f"{info}/RECORD", f"{name}.py,,\n{info}/RECORD,,\n")
    return f"{name}-{version}-{tag}.whl", buffer.getvalue()


class IndexHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        index, name = self.server, unquote(self.path).strip("/")
        index.requests.append(name)
        if name in index.files:
            status, body = index.download_status, index.files[name]
        else:
            files = [file for file in index.files if file.startswith(f"{name}-")]
            status = index.page_status if files else 404
            body = "".join(f'<a href="/{file}">{file}</a>' for file in files).encode()
        if len(index.requests) <= index.failing_request_count:
            status = 503
        self.send_response(status)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        is_truncated = name in index.files and index.truncates_downloads
        self.wfile.write(body[:10] if is_truncated else body)

    def log_message(self, *arguments):
        pass


class IndexServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), IndexHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.requests = {}, []
        self.page_status = self.download_status = 200
        self.truncates_downloads = False
        self.failing_request_count = 0

    def add_wheel(self, *arguments, **options):
        name, content = build_wheel(*arguments, **options)
        self.files[name] = content

    def disconnect(self):
        """Refuse connections from now on."""
        self.shutdown()
        self.server_close()


@contextmanager
def serve_index():
    server = IndexServer()
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield server
    finally:
        server.disconnect()
