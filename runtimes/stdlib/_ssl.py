"""The ssl module's contexts. Sockets get real TLS from _tls, but not OpenSSL's, so using them is still a gap."""

import errno
from typing import Any, NoReturn

import _swegrade

OPENSSL_VERSION = "OpenSSL 3.0.15 (Mbed TLS stands in for it in the swegrade sandbox)"
OPENSSL_VERSION_INFO = _OPENSSL_API_VERSION = (3, 0, 0, 15, 0)
OPENSSL_VERSION_NUMBER = 0x300000F0
_DEFAULT_CIPHERS = "DEFAULT"

HAS_SNI = HAS_ECDH = HAS_ALPN = HAS_TLS_UNIQUE = HAS_TLSv1 = HAS_TLSv1_1 = HAS_TLSv1_2 = HAS_TLSv1_3 = True
HAS_NPN = HAS_PSK = HAS_SSLv2 = HAS_SSLv3 = False
CERT_NONE, CERT_OPTIONAL, CERT_REQUIRED = range(3)
PROTOCOL_SSLv23 = PROTOCOL_TLS = 2
PROTOCOL_TLSv1, PROTOCOL_TLSv1_1, PROTOCOL_TLSv1_2 = range(3, 6)
PROTOCOL_TLS_CLIENT, PROTOCOL_TLS_SERVER = 16, 17
PROTO_MINIMUM_SUPPORTED, PROTO_MAXIMUM_SUPPORTED = -2, -1
PROTO_SSLv3, PROTO_TLSv1, PROTO_TLSv1_1, PROTO_TLSv1_2, PROTO_TLSv1_3 = range(0x300, 0x305)
SSL_ERROR_SSL, SSL_ERROR_WANT_READ, SSL_ERROR_WANT_WRITE, SSL_ERROR_WANT_X509_LOOKUP, SSL_ERROR_SYSCALL = range(1, 6)
SSL_ERROR_ZERO_RETURN, SSL_ERROR_WANT_CONNECT, SSL_ERROR_EOF = range(6, 9)
ALERT_DESCRIPTION_HANDSHAKE_FAILURE, ALERT_DESCRIPTION_INTERNAL_ERROR = 40, 80
VERIFY_DEFAULT, VERIFY_CRL_CHECK_LEAF, VERIFY_X509_STRICT, VERIFY_X509_TRUSTED_FIRST = 0, 0x4, 0x20, 0x8000
VERIFY_X509_PARTIAL_CHAIN = 0x80000
HOSTFLAG_NEVER_CHECK_SUBJECT = 0x20
OP_NO_SSLv2 = OP_SINGLE_DH_USE = OP_SINGLE_ECDH_USE = 0
OP_ALL, OP_NO_TICKET, OP_NO_COMPRESSION, OP_CIPHER_SERVER_PREFERENCE = 0x80000050, 1 << 14, 1 << 17, 1 << 22
OP_NO_SSLv3, OP_NO_TLSv1, OP_NO_TLSv1_2, OP_NO_TLSv1_1, OP_NO_TLSv1_3 = (1 << bit for bit in range(25, 30))
OP_NO_RENEGOTIATION = 1 << 30

_PURPOSES = [
    (129, "serverAuth", "TLS Web Server Authentication", "1.3.6.1.5.5.7.3.1"),
    (130, "clientAuth", "TLS Web Client Authentication", "1.3.6.1.5.5.7.3.2"),
]


class SSLError(OSError):
    __module__ = "ssl"


class SSLCertVerificationError(SSLError, ValueError): ...


class SSLEOFError(SSLError): ...


class SSLSyscallError(SSLError): ...


class SSLWantReadError(SSLError): ...


class SSLWantWriteError(SSLError): ...


class SSLZeroReturnError(SSLError): ...


def _unsupported(*args: object, **kwargs: object) -> NoReturn:
    _swegrade.gap("module", "ssl")
    raise SSLError(errno.ENOSYS, "this part of ssl is not available in the swegrade sandbox")


def txt2obj(text: object, name: bool = False) -> "tuple[int, str, str, str]":
    return next((purpose for purpose in _PURPOSES if text in purpose), None) or _unsupported()


def get_default_verify_paths() -> "tuple[str, str, str, str]":
    return "SSL_CERT_FILE", "/etc/ssl/cert.pem", "SSL_CERT_DIR", "/etc/ssl/certs"


def _setting(name: str, default: object) -> property:
    """ssl.SSLContext reaches these through their descriptors."""
    key = f"_setting_{name}"
    return property(lambda self: vars(self).get(key, default), lambda self, value: vars(self).update({key: value}))


class _SSLContext:
    protocol = _setting("protocol", PROTOCOL_TLS)
    options = _setting("options", OP_ALL | OP_NO_SSLv3 | OP_NO_COMPRESSION)
    verify_mode = _setting("verify_mode", CERT_NONE)
    verify_flags = _setting("verify_flags", VERIFY_X509_TRUSTED_FIRST)
    minimum_version = _setting("minimum_version", PROTO_TLSv1_2)
    maximum_version = _setting("maximum_version", PROTO_MAXIMUM_SUPPORTED)
    _msg_callback = _setting("msg_callback", None)
    _host_flags = 0
    check_hostname = post_handshake_auth = False
    keylog_filename = sni_callback = None
    _trusted = _identity = b""

    def __new__(cls, protocol: int) -> "_SSLContext":  # noqa: PYI034 (3.9 has no Self)
        self = super().__new__(cls)
        vars(self)["_setting_protocol"] = protocol
        if protocol == PROTOCOL_TLS_CLIENT:
            self.verify_mode, self.check_hostname = CERT_REQUIRED, True
        return self

    def load_verify_locations(self, cafile: "str | None" = None, capath: object = None, cadata: object = None) -> None:
        import _tls

        if cafile is not None:
            self._trusted += _tls.read_pem(cafile)
        if isinstance(cadata, str):
            self._trusted += cadata.encode()

    def load_cert_chain(self, certfile: str, keyfile: "str | None" = None, password: object = None) -> None:
        import _tls

        self._identity = _tls.read_pem(certfile) + (_tls.read_pem(keyfile) if keyfile else b"")

    def _wrap_socket(self, sock: Any, server_side: bool, server_hostname: "str | None" = None, **_: object) -> object:
        import _tls

        _swegrade.gap("module", "ssl")
        return _tls.Connection(self, sock, server_side, server_hostname)

    def _ignore(self, *settings: object) -> None:
        """There are no public authorities, one set of ciphers and no ALPN."""

    set_default_verify_paths = set_ciphers = _set_alpn_protocols = _ignore
    _wrap_bio = cert_store_stats = get_ca_certs = get_ciphers = session_stats = _unsupported
    load_dh_params = set_ecdh_curve = _unsupported


class MemoryBIO:
    __init__ = _unsupported


class SSLSession:
    __init__ = _unsupported


nid2obj = txt2obj
RAND_add = RAND_bytes = RAND_pseudo_bytes = RAND_status = _unsupported
