"""Puts the API and the dashboard together."""

from fastapi import FastAPI

from driftgate.workflows.home import Home


def create_app(home: Home, host: str) -> FastAPI:
    """host: the address that the server listens on."""
    app = FastAPI(title="driftgate", docs_url=None, redoc_url=None, openapi_url=None)

    @app.get("/healthz")
    async def live() -> dict[str, bool]:
        return {"live": True}

    return app
