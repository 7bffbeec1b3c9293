import http.server
import threading

import pytest


@pytest.fixture
def serve():
    """Publish a dict of files on a local server, and give its address."""
    files = {}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            content = files.get(self.path[1:].partition("?")[0])
            self.send_response(404 if content is None else 200)
            self.end_headers()
            self.wfile.write(content or b"")

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()

        def publish(contents):
            files.update(contents)
            return f"http://127.0.0.1:{server.server_port}/"

        yield publish
        server.shutdown()
