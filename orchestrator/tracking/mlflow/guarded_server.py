"""MLflow's server behind a token. `ui` runs this module, and hands it a socket that is already bound.

The token is the first part of every path. A cookie would not do: a browser sends it to every port of
127.0.0.1, and so to another user's server too.
"""

import hmac
import json
import os
import socket
import sys

import uvicorn
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_ASSISTANT = "/mlflow/assistant"  # it runs commands as the server's owner


def guarded(app: ASGIApp, token: str) -> ASGIApp:
    """`app` below /`token`/, and nothing elsewhere."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_without_referrer(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), (b"referrer-policy", b"strict-origin")]
            await send(message)

        given, slash, rest = scope["raw_path"][1:].partition(b"/")
        path = scope["path"][1 + len(token) :]
        if not (slash and hmac.compare_digest(given, token.encode())):
            refusal = "Open the whole address that `leadsum ui` printed. It holds a token."
        elif path.startswith("/ajax-api/") and _ASSISTANT in path:
            refusal = "`leadsum ui` does not serve MLflow's assistant."
        else:
            return await app({**scope, "path": path, "raw_path": b"/" + rest}, receive, send_without_referrer)
        await PlainTextResponse(refusal, 403)(scope, receive, send)

    return serve


def main() -> None:
    """The settings come on standard input, since `ps` shows arguments to everyone."""
    from mlflow.server import constants

    settings = json.load(sys.stdin)
    os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = settings["database"]
    os.environ[constants.REGISTRY_STORE_URI_ENV_VAR] = settings["database"]
    os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = settings["artifacts"]
    from mlflow.server.fastapi_app import app

    config = uvicorn.Config(
        guarded(app, settings["token"]),
        lifespan="off",
        ws="none",
        log_level="warning",
        timeout_graceful_shutdown=3,
    )
    uvicorn.Server(config).run([socket.socket(fileno=settings["socket"])])


if __name__ == "__main__":
    main()
