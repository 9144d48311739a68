"""Puts the API and the dashboard together."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from driftgate.web.api import inference, samples, scoring, server, streams, versions
from driftgate.web.dashboard import evaluating, imports, labelling, overview, registry, reports, signing_in
from driftgate.web.failures import handle_failures
from driftgate.web.middleware import RequestMiddleware
from driftgate.web.service import Service
from driftgate.web.tensors import Inference
from driftgate.workflows.home import Home

# Scoring comes first, since routes are tried in order.
API = (scoring, inference, server, streams, samples, versions)
PAGES = (overview, reports, registry, evaluating, labelling, imports, signing_in)
DESCRIPTION = (
    "Any change needs a token, and so does any read unless it comes by loopback. "
    "Each operation names the scope that it needs: `admin` includes `label`, which includes `read`."
)


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Adds what FastAPI cannot see, since the guard and the inference routes read requests themselves."""
        document = super().openapi()
        schema = Inference.model_json_schema(ref_template="#/components/schemas/{model}")
        document["components"]["schemas"] |= schema.pop("$defs") | {"Inference": schema}
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return document


def create_app(home: Home, host: str) -> FastAPI:
    """host: the address that the server listens on. Off loopback, reading takes a token too."""
    # FastAPI's own pages for the description would be unguarded, and load scripts from a CDN.
    app = _App(title="driftgate", version=version("driftgate"), description=DESCRIPTION, openapi_url=None)
    app.state.service = Service(home, host)
    app.add_middleware(RequestMiddleware, service=app.state.service)
    handle_failures(app)
    for module in (*API, *PAGES):
        app.include_router(module.router)
    return app
