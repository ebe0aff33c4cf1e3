"""A proxy on loopback that puts faults between a client and our own MLflow server."""

import http.client
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.server.fault(self.path)
        if fault == "down":
            return
        if isinstance(fault, int):
            self._reply(fault, b"try again later")
            return
        if isinstance(fault, float):
            time.sleep(fault)
        try:
            status, content = self._forward(body)
        except (OSError, http.client.HTTPException):
            status, content = 502, b"the server is not there"
        if fault != "drop reply":
            self._reply(status, content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _forward(self, body):
        connection = http.client.HTTPConnection(self.server.upstream, timeout=120)
        connection.request(self.command, self.path, body, dict(self.headers))
        response = connection.getresponse()
        content = response.read()
        connection.close()
        return response.status, content

    def _reply(self, status, content):
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *args):
        pass


@contextmanager
def faulty_proxy(server_uri):
    """Set its `fault` to a function of the request's path.

    That returns None, "down", "drop reply", an HTTP status (int) or a delay in seconds (float).
    """
    proxy = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    proxy.upstream = urlsplit(server_uri).netloc
    proxy.uri = f"http://127.0.0.1:{proxy.server_port}"
    proxy.fault = lambda path: None
    threading.Thread(target=proxy.serve_forever, daemon=True).start()
    try:
        yield proxy
    finally:
        proxy.shutdown()
        proxy.server_close()
