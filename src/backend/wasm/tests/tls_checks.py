import http.client
import http.server
import socket
import ssl
import threading
import unittest

import _swegrade_tls
import _tls

BODY = bytes(range(256)) * 400


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body[::-1])


class Tls(unittest.TestCase):
    def serve(self, context):
        server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return server.server_port

    def serve_own_certificate(self):
        certificate, key = _swegrade_tls.self_signed("CN=localhost")
        for name, content in [("own.pem", certificate), ("own.key", key)]:
            with open(name, "wb") as file:
                file.write(content)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain("own.pem", "own.key")
        return self.serve(context)

    def post(self, host, port, context):
        client = http.client.HTTPSConnection(host, port, context=context)
        client.request("POST", "/", BODY)
        peer = client.sock.getpeercert()
        self.assertEqual(client.getresponse().read(), BODY[::-1])
        return peer

    def test_a_certificate_is_accepted_only_if_trusted_and_for_that_host(self):
        port = self.serve_own_certificate()
        trusting = ssl.create_default_context(cafile="own.pem")
        self.assertEqual(self.post("localhost", port, trusting)["subject"], ((("commonName", "localhost"),),))
        with self.assertRaisesRegex(ssl.SSLCertVerificationError, "Hostname mismatch"):
            self.post("127.0.0.1", port, trusting)
        with self.assertRaisesRegex(ssl.SSLCertVerificationError, "local issuer"):
            self.post("localhost", port, ssl.create_default_context())
        self.assertEqual(self.post("127.0.0.1", port, ssl._create_unverified_context()), {})

    def test_a_stand_in_is_trusted_by_all(self):
        self.post("localhost", self.serve(_tls.stand_in_context("localhost")), ssl.create_default_context())

    def test_a_peer_that_speaks_no_tls_is_an_error(self):
        ours, theirs = socket.socketpair()
        theirs.sendall(b"HT\0\0\4oops")
        with self.assertRaises(ssl.SSLError):
            ssl._create_unverified_context().wrap_socket(ours)


unittest.main()
