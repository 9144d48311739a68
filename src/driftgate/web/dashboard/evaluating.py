"""A version measured on a table that is uploaded. It stores nothing, so it is no form that must act once."""

from collections.abc import AsyncIterator

from fastapi import Request, Response, UploadFile

from driftgate.web.access import guarded_router, needs
from driftgate.web.api.shared import run_in_turn, spooled
from driftgate.web.dashboard.forms import Text
from driftgate.web.dashboard.rendering import PageStream, address, page

router = guarded_router(include_in_schema=False)


@router.post("/versions/{model}/evaluate")
@needs("read", takes_tables=True, compressions=())
async def evaluate(
    request: Request, stream: PageStream, model: str, table: UploadFile, against: Text = "", by: Text = ""
) -> Response:
    async def blocks() -> AsyncIterator[bytes]:
        while block := await table.read(2**20):
            yield block

    def shown() -> Response:
        from driftgate.reports.evaluation_page import evaluation_page
        from driftgate.workflows.evaluate import EvaluateOptions, ScoredTable

        options = EvaluateOptions(model, against or None, by.strip() or None)
        found = ScoredTable(stream, path, options, table.filename or "the upload").evaluation()
        here = address(stream, f"/versions/{found.version}")
        return page(request, "evaluation.html", stream, content=evaluation_page(found), here=here)

    async with spooled(blocks()) as path:
        return await run_in_turn(shown)
