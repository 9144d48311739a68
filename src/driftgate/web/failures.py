"""Turns whatever goes wrong into one message: a page for a browser, and {"error": ...} for a program."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from driftgate.errors import ConflictError, DriftgateError, InputError, NotFoundError
from driftgate.web.dashboard.rendering import failure_page

STATUSES = ((InputError, 400), (NotFoundError, 404), (ConflictError, 409), (ClientDisconnect, 400))
UNAVAILABLE = 503
"""The database is out of reach, or a stored file is damaged."""


def handle_failures(app: FastAPI) -> None:
    for kind in (DriftgateError, HTTPException, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _reply)


def _reply(request: Request, error: Exception) -> Response:
    status, message = _describe(error)
    if "text/html" in request.headers.get("accept", ""):
        response: Response = failure_page(request, status, message)
    else:
        response = JSONResponse({"error": message}, status)
    if isinstance(error, HTTPException):
        response.headers.update(error.headers or {})
    return response


def _describe(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):
        # What was sent is not repeated: it may be large, or a secret.
        first = error.errors()[0]
        if isinstance(first.get("input"), bytes):
            return 415, "The body must be JSON, sent with `Content-Type: application/json`."
        place = ".".join(map(repr, first["loc"][1:])).replace("'", "")
        return 422, f"In the {first['loc'][0]}{f', `{place}`' if place else ''}: {first['msg']}."
    return next((status for kind, status in STATUSES if isinstance(error, kind)), UNAVAILABLE), str(error)
