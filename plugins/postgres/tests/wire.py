"""A loopback proxy in front of the test cluster, which counts requests and can cut a commit."""

import select
import socket
import socketserver
import threading
from contextlib import suppress


class _Link(socketserver.BaseRequestHandler):
    def handle(self):
        wire, client = self.server, self.request
        with socket.create_connection(("127.0.0.1", wire.target)) as server, suppress(OSError):
            while True:
                source = select.select([client, server], [], [])[0][0]
                if not (data := source.recv(1 << 20)):
                    return
                wire.requests += source is client
                if source is client and data.endswith(b";COMMIT\0") and wire.cuts:
                    if wire.cuts.pop(0) == "reply":
                        server.sendall(data)
                        server.recv(1 << 20)
                    return
                (server if source is client else client).sendall(data)


class Wire(socketserver.ThreadingTCPServer):
    """Each of `cuts` loses one commit's "request" or its "reply", and the connection with it."""

    daemon_threads = True

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Link)
        self.target, self.cuts, self.requests = target, [], 0
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def before(self, url):
        return url.replace(f":{self.target}/", f":{self.server_address[1]}/")

    def server_close(self):
        self.shutdown()
        super().server_close()
