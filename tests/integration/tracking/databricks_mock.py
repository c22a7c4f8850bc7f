"""A stand-in for a Databricks workspace, on loopback.

It hands tracking requests to a real MLflow server, and adds what Databricks is documented to do otherwise:
a token, experiments named by a path, and Unity Catalog in place of the workspace's registry.
"""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import requests

TOKEN, USER = "made-up-token", "ada@example.com"
_CATALOG = "/api/2.0/mlflow/unity-catalog/"


class Workspace(ThreadingHTTPServer):
    def __init__(self, mlflow_url, artifacts):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.mlflow_url, self.artifacts = (
            f"http://127.0.0.1:{self.server_port}",
            mlflow_url,
            artifacts,
        )
        self.models, self.files = {}, {}

    def answer(self, method, target, body):
        path, query = unquote(urlsplit(target).path), dict(parse_qsl(urlsplit(target).query))
        if path.startswith("/api/2.0/fs/files/"):
            self.files[path.removeprefix("/api/2.0/fs/files")] = body
            return 200, {}
        fields = query | json.loads(body or "{}")
        if path == "/api/2.0/preview/scim/v2/Me":
            return 200, {"userName": USER}
        if path.startswith(_CATALOG):
            return self._catalog(path.removeprefix(_CATALOG), fields)
        if "/registered-models/" in path or "/model-versions/" in path:
            return _error(403, "PERMISSION_DENIED", "The legacy workspace model registry is disabled.")
        if path.endswith(("/experiments/create", "/experiments/get-by-name")):
            if not fields.get("name", fields.get("experiment_name")).startswith("/"):
                return _error(400, "INVALID_PARAMETER_VALUE", "An experiment name must be an absolute path.")
            if method == "POST":
                body = json.dumps(fields | {"artifact_location": self.artifacts.as_uri()})
        if not path.startswith("/api/2.0/mlflow/"):
            return _error(404, "ENDPOINT_NOT_FOUND", path)
        headers = {"Content-Type": "application/json"}
        response = requests.request(method, self.mlflow_url + target, data=body, headers=headers, timeout=60)
        return response.status_code, response.json()

    def _catalog(self, action, fields):
        name = fields.get("name", "")
        if action == "registered-models/create":
            if name.count(".") != 2:
                return _error(400, "INVALID_PARAMETER_VALUE", "Please specify all three levels.")
            if name in self.models:
                return _error(400, "RESOURCE_ALREADY_EXISTS", name)
            self.models[name] = []
            return 200, {"registered_model": {"name": name}}
        if action == "model-versions/search":
            versions = self.models.get(fields["filter"].removeprefix("name='").removesuffix("'"))
            if versions is None:
                return _error(400, "INVALID_PARAMETER_VALUE", "Only name='…' is supported.")
            return 200, {"model_versions": [version | {"tags": []} for version in versions]}
        if action == "model-versions/create":
            if any("." in tag["key"] for tag in fields["tags"]):
                return _error(400, "INVALID_PARAMETER_VALUE", "A tag's key cannot contain a dot.")
            number = str(len(self.models[name]) + 1)
            self.models[name].append(
                {"name": name, "version": number, "status": "READY", "tags": fields["tags"]}
            )
            return 200, {"model_version": self.models[name][-1]}
        if action in ("model-versions/get", "model-versions/finalize"):
            return 200, {"model_version": self.models[name][int(fields["version"]) - 1]}
        return _error(404, "ENDPOINT_NOT_FOUND", action)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Authorization") == f"Bearer {TOKEN}":
            status, content = self.server.answer(self.command, self.path, body)
        else:
            status, content = _error(401, "UNAUTHENTICATED", "No token.")
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    do_POST = do_PUT = do_PATCH = do_GET

    def log_message(self, *_):
        pass


def _error(status, code, message):
    return status, {"error_code": code, "message": message}


@contextmanager
def workspace(mlflow_url, artifacts):
    with Workspace(mlflow_url, artifacts) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
