"""A server on 127.0.0.1 that stands in front of the tests' MinIO, to record requests and to imitate a faulty store."""

import threading
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Proxy(ThreadingHTTPServer):
    """Replace `answer` to change what happens. It gives (status, headers, body), or None to hang up."""

    request_queue_size = 64

    def __init__(self, store):
        super().__init__(("127.0.0.1", 0), Request)
        self.store, self.url = store.removeprefix("http://"), f"http://127.0.0.1:{self.server_port}"
        self.seen, self.answer = [], Request.forward
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        super().__exit__(*error)


class Request(BaseHTTPRequestHandler):
    @property
    def commits(self):
        return self.command == "PUT" and self.path.endswith("manifest.json") and "If-Match" in self.headers

    def forward(self):
        with closing(HTTPConnection(self.server.store)) as connection:
            connection.request(self.command, self.path, self.body, dict(self.headers))
            reply = connection.getresponse()
            return reply.status, reply.getheaders(), reply.read()

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path))
        if reply := self.server.answer(self):
            status, headers, body = reply
            self.send_response_only(status)
            for name, value in headers:
                if name.lower() not in ("transfer-encoding", "content-length", "connection"):
                    self.send_header(name, value)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_PUT = do_POST = do_DELETE = serve
