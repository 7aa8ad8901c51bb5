"""A proxy on loopback that serves a service under a path prefix, as a hospital's would."""

from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import httpx

PREFIX = "/apps/plurisk"


@contextmanager
def behind_a_prefix(url):
    """Gives the address. Whatever is asked for outside the prefix gets a 404."""

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith(f"{PREFIX}/"):
                self.send_error(404)
                return
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            asked = self.command, self.path.removeprefix(PREFIX)
            with (
                suppress(ConnectionError),
                client.stream(*asked, content=body, headers=self.headers.items()) as answer,
            ):
                self.send_response_only(answer.status_code)
                for name, value in answer.headers.items():
                    if name not in ("transfer-encoding", "connection"):
                        self.send_header(name, value)
                self.end_headers()
                self.wfile.writelines(answer.iter_raw())

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    limits = httpx.Limits(max_keepalive_connections=0)
    with (
        httpx.Client(base_url=url, timeout=None, trust_env=False, limits=limits) as client,
        Server(("127.0.0.1", 0), Handler) as server,
    ):
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}{PREFIX}"
        server.shutdown()
