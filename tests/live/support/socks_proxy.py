"""A SOCKS5 proxy on loopback, which leads to one port there whatever it is asked for."""

import contextlib
import select
import socket
import socketserver
import threading

_BY_NAME = 3


class _Tunnel(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        _, methods = self.rfile.read(2)
        self.rfile.read(methods)
        self.wfile.write(b"\x05\x00")
        if self.rfile.read(4)[3] == _BY_NAME:
            host = self.rfile.read(self.rfile.read(1)[0]).decode()
        else:
            host = socket.inet_ntoa(self.rfile.read(4))
        self.server.asked.append((host, int.from_bytes(self.rfile.read(2))))
        with socket.create_connection(("127.0.0.1", self.server.target)) as upstream:
            self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
            _relay(self.request, upstream)


def _relay(one, other):
    with contextlib.suppress(ConnectionError):
        while True:
            source = select.select([one, other], [], [])[0][0]
            if not (data := source.recv(65536)):
                return
            (other if source is one else one).sendall(data)


@contextlib.contextmanager
def socks_proxy(target):
    """Gives its URL, and the list of the hosts and ports that it is asked for."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Tunnel) as server:
        server.daemon_threads, server.target, server.asked = True, target, []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"socks5://127.0.0.1:{server.server_address[1]}", server.asked
        finally:
            server.shutdown()
