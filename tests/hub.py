"""What the stand-ins for the Hugging Face Hub share."""

from http.server import BaseHTTPRequestHandler


class HubHandler(BaseHTTPRequestHandler):
    """A subclass defines `do_GET`, which serves HEAD too."""

    def do_HEAD(self):
        self.do_GET()

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass
