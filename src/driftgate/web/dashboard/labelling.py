"""The labelling queue, and the page of one sample."""

from typing import Annotated

from fastapi import Form, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from driftgate.errors import InputError
from driftgate.records import Label
from driftgate.reports.sample_page import sample_page
from driftgate.reports.wording import some_names
from driftgate.tables.limits import NAME_CHARACTERS
from driftgate.web.access import guarded_router, needs
from driftgate.web.dashboard.rendering import PageStream, Text, address, done, page
from driftgate.workflows.home import Stream
from driftgate.workflows.release import overrides
from driftgate.workflows.status import status
from driftgate.workflows.validation import checked_text

router = guarded_router(include_in_schema=False)
SampleId = Annotated[str, Query(alias="id")]
OFFERS_SHOWN = 100


@router.get("/queue")
def show_queue(request: Request, stream: PageStream) -> Response:
    from driftgate.workflows.intake.queue import outstanding

    return page(
        request, "queue.html", stream, status=status(stream), offers=outstanding(stream), most=OFFERS_SHOWN
    )


@router.post("/queue")
@needs("label")
def fill_queue(request: Request, stream: PageStream, count: Annotated[int, Form(ge=1, le=1000)]) -> Response:
    from driftgate.workflows.intake.queue import offer

    picked = len(offer(stream, count))
    notice = f"Picked {picked:,} to label." if picked else "No recent sample is left to label."
    return done(request, notice, address(stream, "/queue"))


@router.post("/labels")
@needs("label")
async def save_labels(request: Request, stream: PageStream) -> Response:
    """Each row has `id-N`, a class chosen as `class-N`, and `other-N` for one that is typed."""
    form = {name: value for name, value in (await request.form()).items() if isinstance(value, str)}
    given = {
        form[f"id-{row}"]: name
        for row in range(OFFERS_SHOWN)
        if f"id-{row}" in form and (name := form.get(f"other-{row}", "").strip() or form.get(f"class-{row}"))
    }
    return done(request, await run_in_threadpool(_save, stream, given), address(stream, "/queue"))


@router.get("/sample")
def show_sample(request: Request, stream: PageStream, sample_id: SampleId) -> Response:
    from driftgate.workflows.reporting.explain import explain

    found = explain(stream, sample_id.strip())
    return page(
        request, "sample.html", stream, status=status(stream), explanation=found, content=sample_page(found)
    )


@router.post("/sample/label")
@needs("label")
def set_label(
    request: Request, stream: PageStream, sample_id: SampleId, label: Text = "", family: Text = ""
) -> Response:
    from driftgate.workflows.intake.labels import set_label

    set_label(stream, sample_id, checked_text(label, "label", NAME_CHARACTERS), family=family.strip() or None)
    return done(
        request, "Saved the label. The next cycle learns from it.", address(stream, "/sample", id=sample_id)
    )


@router.post("/sample/override")
def add_override(
    request: Request,
    stream: PageStream,
    sample_id: SampleId,
    label: Text,
    reason: Text = "",
    expires: Text = "",
) -> Response:
    overrides.add_override(stream, sample_id, label, reason, expires or None)
    return done(request, "The override is published.", address(stream, "/sample", id=sample_id))


@router.post("/sample/override/remove")
def remove_override(request: Request, stream: PageStream, sample_id: SampleId) -> Response:
    overrides.remove_override(stream, sample_id)
    return done(request, "The override is removed.", address(stream, "/history"))


def _save(stream: Stream, given: dict[str, str]) -> str:
    from driftgate.workflows.intake.labels import add_labels

    if not given:
        return "No class was chosen, so nothing was saved."
    labels = [
        Label(checked_text(key, "id", NAME_CHARACTERS), checked_text(name, "label", NAME_CHARACTERS))
        for key, name in given.items()
    ]
    if not all(label.sample_id and label.name for label in labels):
        raise InputError("An id or a label is empty. Go back and name a class.")
    added = add_labels(stream, labels, name="the dashboard", by_hand=True)
    new_classes = f" New classes: {some_names(added.new_classes)}." if added.new_classes else ""
    return f"Saved {added.rows:,} label{'s' * (added.rows > 1)} for the next cycle.{new_classes}"
