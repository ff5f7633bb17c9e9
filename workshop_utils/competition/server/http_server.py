"""Serve a contest with waitress, sized for a room full of phones."""

import copy
import logging
import shutil
import socket
import sys
import tempfile
from contextlib import suppress
from typing import Any

import waitress
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.utilities import Error

from workshop_utils.competition import limits
from workshop_utils.competition.server.app import create_app, get_body_limit
from workshop_utils.competition.server.database import Database
from workshop_utils.competition.server.replay_queue import ReplayQueue
from workshop_utils.errors import WorkshopError, validate_number


class ServiceUnavailable(Error):
    code, reason = 503, "Service Unavailable"


class BoundedParser(HTTPRequestParser):
    """Refuses a body at its header: waitress spools it whole before the app runs."""

    server: Any
    reserved_bytes = 0

    def parse_header(self, header: bytes) -> None:
        super().parse_header(header)
        limit = get_body_limit(self.path)
        self.adj: Any = copy.copy(self.adj)
        self.adj.max_request_body_size = limit + 1
        size = limit if self.chunked else self.content_length
        if limits.FORM_BYTES < size <= limit:  # smaller bodies stay in memory
            total = size + sum(
                request.reserved_bytes
                for channel in self.server.active_channels.values()
                for request in (channel.request, *channel.requests)
                if request
            )
            free = shutil.disk_usage(tempfile.gettempdir()).free
            if total > min(limits.SPOOL_BYTES, free - limits.RESERVED_DISK_BYTES):
                self.error = ServiceUnavailable("No temporary space for this upload.")
                self.completed = True
            else:
                self.reserved_bytes = size


class BoundedChannel(HTTPChannel):
    def parser_class(self, adjustments: Any) -> BoundedParser:
        parser = BoundedParser(adjustments)
        parser.server = self.server
        return parser

    def handle_close(self) -> None:
        if self.request:  # an abandoned upload: delete its temporary file now
            self.request.close()
        super().handle_close()


def open_listener(bind: str, port: int) -> socket.socket:
    validate_number("port", port, 0, 65_535, integer=True)
    try:
        return socket.create_server((bind, port), backlog=1024)
    except (OSError, TypeError) as error:
        raise WorkshopError(
            f"Could not listen on {bind}, port {port} ({error}). Choose another "
            "`port`, or check `bind`."
        ) from error


def raise_connection_limit() -> int:
    """Raise the limit on open files, 256 on macOS. Return the connections allowed."""
    if sys.platform == "win32":
        return 500  # its select() takes 512 sockets at most
    import resource

    target = 4096
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 < soft < target:
        with suppress(ValueError, OSError):
            raised = min(target, hard) if hard > 0 else target
            resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
            soft = raised
    return (min(soft, target) if soft > 0 else target) * 3 // 4


def serve_contest(database: Database, listener: socket.socket, address: str) -> None:
    """Run until Ctrl-C."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # bursts are expected
    server = waitress.create_server(
        create_app(database, address),
        sockets=[listener],
        threads=8,
        connection_limit=raise_connection_limit(),
        asyncore_use_poll=True,
        channel_timeout=30,
        cleanup_interval=5,
        recv_bytes=2**18,
    )
    server.channel_class = BoundedChannel
    replay_queue = ReplayQueue(database)
    replay_queue.start()
    try:
        server.run()
    finally:
        replay_queue.stop()
