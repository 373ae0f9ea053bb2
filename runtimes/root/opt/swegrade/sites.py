"""A server that answers in place of public sites, over HTTP and HTTPS, with the pages that tests ask for."""

import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import _tls

# One black pixel.
PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d49484452000000010000000108000000003a7e9b55"
    "0000000a49444154789c636000000002000148afa4710000000049454e44ae426082"
)


def serve(pages: dict[str, str]) -> None:
    """`pages` has the anchors of each page, by its host and path. Any other page is not found."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            anchors = pages.get(self.headers["Host"] + self.path)
            page = "".join(f'<p id="{anchor}"></p>' for anchor in (anchors or "").split())
            is_image = anchors is not None and self.path.endswith(".png")
            body = PNG if is_image else f"<html><body>{page}</body></html>".encode()
            self.send_response(404 if anchors is None else 200)
            self.send_header("Content-Type", "image/png" if is_image else "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

    hosts = sorted({address.partition("/")[0] for address in pages})
    contexts = {host.encode(): _tls.stand_in_context(host) for host in hosts}

    class SecureHandler(Handler):
        def setup(self) -> None:
            # A certificate has one name, and the client's first message says which it wants.
            hello = self.request.recv(4096, socket.MSG_PEEK)
            context = contexts[max(contexts, key=hello.__contains__)]
            self.request = context.wrap_socket(self.request, server_side=True)
            super().setup()

        def finish(self) -> None:
            super().finish()
            self.request.close()

    secure = ThreadingHTTPServer(("127.0.0.1", 443), SecureHandler)
    threading.Thread(target=secure.serve_forever).start()
    ThreadingHTTPServer(("127.0.0.1", 80), Handler).serve_forever()
