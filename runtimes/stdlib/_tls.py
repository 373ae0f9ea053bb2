"""TLS on a socket, by Mbed TLS: what ssl.SSLSocket calls its _sslobj."""

import _socket
import os
import weakref
from typing import Any, Callable, Iterator

import _swegrade_tls

_ssl: Any = __import__("_ssl")  # Ours, which typeshed does not describe.

# No public authority certifies a service that stands in for a public host, so all clients trust these.
STAND_INS = "/var/tmp/.stand-ins.pem"

_WANTS_TO_READ = -0x6900
_OTHER_NAME = 0x04
_HEADER_LENGTH = 5
_NAME_PARTS = {
    b"\x55\x04\x03": "commonName",
    b"\x55\x04\x06": "countryName",
    b"\x55\x04\x07": "localityName",
    b"\x55\x04\x08": "stateOrProvinceName",
    b"\x55\x04\x0a": "organizationName",
    b"\x55\x04\x0b": "organizationalUnitName",
}
_ALTERNATIVE_NAMES = b"\x55\x1d\x11"
_VERSION, _EXTENSIONS, _DNS_NAME, _ADDRESS = 0xA0, 0xA3, 0x82, 0x87


def stand_in_context(host: str) -> Any:
    """A server's context for `host`, with a new certificate that every client of this run accepts."""
    import ssl

    certificate, key = _swegrade_tls.self_signed(f"CN={host}")
    with open(STAND_INS, "ab") as file:
        file.write(certificate)
    context: Any = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context._identity = certificate + key
    return context


def read_pem(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read().replace(b"\0", b"") + b"\n"


def _items(der: bytes) -> Iterator["tuple[int, bytes]"]:
    """The tag and content of each value in a run of DER values."""
    while der:
        tag, length, start = der[0], der[1], 2
        if length > 0x7F:
            start += length & 0x7F
            length = int.from_bytes(der[2:start], "big")
        yield tag, der[start : start + length]
        der = der[start + length :]


def _contents(der: bytes) -> "list[bytes]":
    return [content for _, content in _items(der)]


def _name(der: bytes) -> "tuple[tuple[tuple[str, str], ...], ...]":
    parts = [_contents(attribute) for group in _contents(der) for attribute in _contents(group)]
    return tuple(((_NAME_PARTS[kind], text.decode(errors="replace")),) for kind, text in parts if kind in _NAME_PARTS)


def _names_in(certificate: bytes) -> "dict[str, object]":
    fields = list(_items(_contents(_contents(certificate)[0])[0]))
    _, _, issuer, _, subject, *_ = (content for tag, content in fields if tag != _VERSION)
    names: dict[str, object] = {"subject": _name(subject), "issuer": _name(issuer)}
    extensions = [each for tag, wrapped in fields if tag == _EXTENSIONS for each in _contents(_contents(wrapped)[0])]
    for kind, *_, value in map(_contents, extensions):
        if kind == _ALTERNATIVE_NAMES:
            names["subjectAltName"] = tuple(
                ("DNS", name.decode()) if tag == _DNS_NAME else ("IP Address", ".".join(map(str, name)))
                for tag, name in _items(_contents(value)[0])
                if tag == _DNS_NAME or (tag == _ADDRESS and len(name) == 4)
            )
    return names


def _checked(code: int) -> int:
    if code < 0:
        raise _ssl.SSLError(_ssl.SSL_ERROR_SSL, f"[SSL] {_swegrade_tls.describe(code)}")
    return code


class Connection:
    session, session_reused = None, False

    def __init__(self, context: Any, sock: _socket.socket, server_side: bool, server_hostname: "str | None") -> None:
        self.context, self.server_side, self.server_hostname = context, server_side, server_hostname
        self._socket = weakref.ref(sock)
        self._incoming, self._outgoing = bytearray(), bytearray()
        # What has arrived of the next record's header, and how much of its body has not.
        self._header, self._left = b"", 0
        self._verifies = context.verify_mode != _ssl.CERT_NONE
        trusted = context._trusted + (read_pem(STAND_INS) if os.path.exists(STAND_INS) else b"")
        code, self._session = _swegrade_tls.session(
            server_side, self._verifies, server_hostname, trusted, context._identity, self._incoming, self._outgoing
        )
        _checked(code)

    def _pump(self, step: Callable[[], int]) -> "int | None":
        """Repeats `step` while it waits for the peer. None if the peer has hung up."""
        sock = self._socket()
        if sock is None:
            raise _ssl.SSLError(_ssl.SSL_ERROR_SSL, "Underlying socket connection gone")
        while True:
            code = step()
            try:
                while self._outgoing:
                    del self._outgoing[: _socket.socket.send(sock, self._outgoing)]
                if code != _WANTS_TO_READ:
                    return _checked(code)
                # Reading past this record would hide the next one from select().
                received = _socket.socket.recv(sock, self._left or _HEADER_LENGTH - len(self._header))
            except BlockingIOError:
                if code != _WANTS_TO_READ:
                    return _checked(code)
                raise _ssl.SSLWantReadError(_ssl.SSL_ERROR_WANT_READ, "The operation did not complete (read)") from None
            if not received:
                return None
            self._received(received)

    def _received(self, data: bytes) -> None:
        self._incoming += data
        if self._left:
            self._left -= len(data)
            return
        self._header += data
        if len(self._header) == _HEADER_LENGTH:
            self._header, self._left = b"", int.from_bytes(self._header[3:], "big")

    def do_handshake(self) -> None:
        if self._pump(lambda: _swegrade_tls.handshake(self._session)) is None:
            raise _ssl.SSLEOFError(_ssl.SSL_ERROR_EOF, "EOF occurred in violation of protocol")
        certificate, findings, _ = _swegrade_tls.peer(self._session)
        if not self._verifies or (certificate is None and self.context.verify_mode == _ssl.CERT_OPTIONAL):
            return
        if findings & ~_OTHER_NAME:
            why = "unable to get local issuer certificate"
        elif findings and self.context.check_hostname:
            why = f"Hostname mismatch, certificate is not valid for {self.server_hostname!r}."
        else:
            return
        message = f"[SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed: {why}"
        raise _ssl.SSLCertVerificationError(_ssl.SSL_ERROR_SSL, message)

    def read(self, length: int, buffer: "bytearray | None" = None) -> "bytes | int":
        room = memoryview(bytearray(length) if buffer is None else buffer)[: length or None]
        count = (self._pump(lambda: _swegrade_tls.read_into(self._session, room)) or 0) if room else 0
        return bytes(room[:count]) if buffer is None else count

    def write(self, data: bytes) -> int:
        return self._pump(lambda: _swegrade_tls.write(self._session, data)) or 0

    def pending(self) -> int:
        return _swegrade_tls.pending(self._session)

    def shutdown(self) -> "_socket.socket | None":
        self._pump(lambda: _swegrade_tls.say_goodbye(self._session))
        while self.read(1024):
            pass
        return self._socket()

    def getpeercert(self, binary_form: bool = False) -> "bytes | dict[str, object] | None":
        certificate = _swegrade_tls.peer(self._session)[0]
        if binary_form or certificate is None:
            return certificate
        return _names_in(certificate) if self._verifies else {}

    def cipher(self) -> "tuple[str, str, int] | None":
        name = _swegrade_tls.peer(self._session)[2]
        return (name, self.version(), 256 if "256-GCM" in name else 128) if name else None

    def version(self) -> str:
        return "TLSv1.2"

    def _not_negotiated(self) -> None:
        return None

    selected_alpn_protocol = selected_npn_protocol = compression = shared_ciphers = _not_negotiated
