"""Samples, labels and the labelling queue."""

from dataclasses import fields
from typing import TYPE_CHECKING, Annotated, Literal

from fastapi import Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from driftgate.store.imports import Import
from driftgate.store.picks import Offer
from driftgate.tables.choices import FILE_SOURCE, Choices, IngestFlags
from driftgate.web.access import needs
from driftgate.web.api.shared import (
    TABLE_BODY,
    InStream,
    Line,
    StrictBody,
    api_router,
    csv_reply,
    json_reply,
    spooled,
)
from driftgate.workflows.intake import imports

if TYPE_CHECKING:
    from driftgate.workflows.intake.ingest import IngestOptions

router = api_router("samples and labels")
MOST_OFFERS = 10_000


class Upload(Choices):
    name: Line = Field("the upload", description="Names it in messages and in the list of imports.")

    @property
    def choices(self) -> Choices:
        return Choices(**self.model_dump(include=set(Choices.model_fields)))


class SampleUpload(Upload, IngestFlags):
    source: Line = Field(FILE_SOURCE, description="The source of its labels.")

    @property
    def options(self) -> "IngestOptions":
        from driftgate.workflows.intake.ingest import IngestOptions

        return IngestOptions(
            self.choices, **self.model_dump(include={flag.name for flag in fields(IngestFlags)})
        )


class LabelUpload(Upload):
    source: Line | None = Field(None, description="The source of its labels.")


class Withdrawal(StrictBody):
    reason: Line


class QueueRequest(StrictBody):
    count: int = Field(50, ge=1, le=MOST_OFFERS)
    select: Literal["queue", "random"] = "queue"
    group: int | None = Field(None, ge=1, description="Pick only from this group of a drift report.")
    period: Line | None = Field(None, description="That report's period. Default: the latest.")


@router.post("/samples", openapi_extra=TABLE_BODY)
@needs("admin", takes_tables=True)
async def add_samples(
    request: Request, stream: InStream, given: Annotated[SampleUpload, Query()]
) -> Response:
    """Stores a table whole or not at all, as `ingest` does."""
    from driftgate.workflows.intake.ingest import ingest

    async with spooled(request.stream()) as path:
        return json_reply(await run_in_threadpool(ingest, stream, path, given.options, given.name))


@router.get("/samples/{sample_id:path}")
def explain_sample(stream: InStream, sample_id: str) -> Response:
    """Its verdict, the features behind that, its labels and its nearest labeled samples."""
    from driftgate.workflows.reporting.explain import explain

    return json_reply(explain(stream, sample_id))


@router.post("/labels", openapi_extra=TABLE_BODY)
@needs("label", takes_tables=True)
async def add_labels(request: Request, stream: InStream, given: Annotated[LabelUpload, Query()]) -> Response:
    """Takes a table of `id`, `label`, and perhaps `source` and `known_at`."""
    from driftgate.workflows.intake.labels import ANALYST, import_labels

    async with spooled(request.stream()) as path:
        source = given.source or ANALYST
        return json_reply(
            await run_in_threadpool(import_labels, stream, path, source, given.choices, given.name)
        )


@router.get("/labels", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def export_labels(stream: InStream) -> Response:
    """The label that stands for each sample, as CSV."""
    from driftgate.workflows.intake.labels import export_labels

    return csv_reply(export_labels(stream))


@router.get("/queue")
def list_offers(stream: InStream) -> list[Offer]:
    """What has been offered for labelling and has no label yet."""
    from driftgate.workflows.intake.queue import outstanding

    return outstanding(stream)


@router.post("/queue")
@needs("label")
def take_offers(stream: InStream, wanted: QueueRequest | None = None) -> list[Offer]:
    """Picks samples to label next, which are then offered to nobody else."""
    from driftgate.workflows.reporting.groups import offer_samples

    wanted = wanted or QueueRequest.model_validate({})
    return offer_samples(stream, wanted.count, wanted.select, wanted.group, wanted.period)


@router.get("/imports")
def list_imports(stream: InStream) -> list[Import]:
    return imports.list_imports(stream)


@router.post("/imports/{number}/withdraw")
def withdraw_import(stream: InStream, number: Annotated[int, Path(ge=1)], given: Withdrawal) -> Import:
    """Takes back a mistaken import."""
    return imports.withdraw(stream, number, given.reason)
