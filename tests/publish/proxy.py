"""A TCP proxy on loopback that breaks links or packets on request, and keeps what clients sent."""

import socket
import threading
from contextlib import suppress

from harness.broker import HOST


def _packets(source):
    with source.makefile("rb") as wire:
        while head := wire.read(2):
            while head[-1] & 128:
                head += wire.read(1)
            yield head + wire.read(sum((byte & 127) << 7 * n for n, byte in enumerate(head[1:])))


def is_publish(packet, topic_part=b""):
    return packet[0] >> 4 == 3 and topic_part in packet[:80]


class Proxy:
    def __init__(self, broker):
        self.streams = []  # for each connection, the bytes from the client
        self.accepting = True  # if not, it hangs up at once
        self.passing = threading.Event()  # while clear, new connections are held up
        self.passing.set()
        self.to_broker = self.to_client = None  # may alter each MQTT packet; b"" drops it
        self._broker_port = broker.port
        self._server = socket.create_server((HOST, 0))
        self._sockets, self._cut = [], set()
        self.port = self._server.getsockname()[1]
        self.settings = {"host": HOST, "port": self.port}

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.passing.set()
        for connection in [self._server, *self._sockets]:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            connection.close()

    def cut(self):
        """Open connections swallow everything from now on, and neither end gets a reset."""
        self._cut.update(self._sockets)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._server.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        self.passing.wait()
        broker = socket.socket()
        if not self.accepting or broker.connect_ex((HOST, self._broker_port)):
            client.close()
            broker.close()
            return
        self._sockets += [client, broker]
        self.streams.append(stream := bytearray())
        threading.Thread(
            target=self._pump, args=[broker, client, bytearray(), "to_client"], daemon=True
        ).start()
        self._pump(client, broker, stream, "to_broker")

    def _pump(self, source, sink, stream, way):
        alter = getattr(self, way)
        chunks = map(alter, _packets(source)) if alter else iter(lambda: source.recv(65536), b"")
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for chunk in chunks:
                if source not in self._cut:
                    stream += chunk
                    sink.sendall(chunk)
        if source not in self._cut:
            with suppress(OSError):
                sink.shutdown(socket.SHUT_WR)
