"""The labelling queue, the page of one sample, and lists of samples."""

from typing import Annotated

from fastapi import Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from driftgate.errors import InputError, NotFoundError
from driftgate.phrases import quoted
from driftgate.reports.sample_page import sample_page
from driftgate.web.access import needs
from driftgate.web.dashboard.forms import Text, page_router, required
from driftgate.web.dashboard.rendering import PageStream, address, done, fields_of, origin_of, page
from driftgate.workflows.home import Stream
from driftgate.workflows.release import overrides
from driftgate.workflows.status import status

router = page_router()
SampleId = Annotated[str, Query(alias="id")]
Filled = dict[str, tuple[str, str, int | None]]
"""By sample id: its class, its family, and the last import that had labeled it when the page was made."""
OFFERS_SHOWN = 100


@router.get("/queue")
def show_queue(request: Request, stream: PageStream) -> Response:
    return _queue_page(request, stream, filled={})


@router.post("/queue")
@needs("label")
def fill_queue(request: Request, stream: PageStream, count: Annotated[int, Form(ge=1, le=1000)]) -> Response:
    from driftgate.workflows.intake.queue import offer

    picked = len(offer(stream, count))
    notice = f"Picked {picked:,} to label." if picked else "No recent sample is left to label."
    if filled := _filled(request):  # The script would have kept them, and sent none.
        return _queue_page(request, stream, filled=filled, notice=notice)
    return done(address(stream, "/queue"), notice)


@router.post("/labels")
@needs("label")
def save_labels(request: Request, stream: PageStream) -> Response:
    return _save(request, stream, _filled(request), origin_of(request, "/queue"))


@router.get("/labels")
def show_doubted_labels(request: Request, stream: PageStream, period: str = "") -> Response:
    from driftgate.workflows.reporting import lookup

    period = period and stream.calendar.name(stream.calendar.parse(period))
    found = lookup.contradicted(stream, period) if period else lookup.set_aside(stream)
    return page(
        request, "samples.html", stream, found=found, most=lookup.MOST_SAMPLES, period=period, text=None
    )


@router.get("/sample")
def show_sample(request: Request, stream: PageStream, sample_id: SampleId) -> Response:
    from driftgate.workflows.intake.answers import last_import
    from driftgate.workflows.reporting import lookup
    from driftgate.workflows.reporting.explain import explain

    text = sample_id.strip()
    seen = last_import(stream, text)
    try:
        found = explain(stream, text)
    except NotFoundError:
        like = lookup.search(stream, text)
        if not like:
            raise NotFoundError(
                f"No sample of the stream {stream.name} has {quoted(text)} in its id."
            ) from None
        if len(like) == 1:
            return RedirectResponse(address(stream, "/sample", id=like[0].id), 303)
        return page(
            request, "samples.html", stream, found=like, most=lookup.MOST_SAMPLES, period="", text=text
        )
    return page(
        request,
        "sample.html",
        stream,
        status=status(stream),
        explanation=found,
        last_import=seen,
        content=sample_page(found),
    )


@router.post("/sample/label")
@needs("label")
def set_label(
    request: Request,
    stream: PageStream,
    sample_id: SampleId,
    label: Text = "",
    family: Text = "",
    seen: Annotated[int | None, Form(ge=0)] = None,
) -> Response:
    if not (label.strip() or family.strip()):
        raise InputError("The label is empty. Name a class.")
    return _save(
        request, stream, {sample_id: (label, family, seen)}, address(stream, "/sample", id=sample_id)
    )


@router.post("/sample/override")
def add_override(
    stream: PageStream,
    sample_id: SampleId,
    label: Text,
    reason: Text = "",
    expires: Text = "",
    seen: Text = "",
) -> Response:
    overrides.add_override(stream, sample_id, label, required(reason), expires or None, seen=seen)
    return done(address(stream, "/sample", id=sample_id), "The override is published.")


@router.post("/sample/override/remove")
def remove_override(request: Request, stream: PageStream, sample_id: SampleId, seen: Text = "") -> Response:
    overrides.remove_override(stream, sample_id, seen=seen)
    return done(origin_of(request, "/history"), "The override is removed.")


def _filled(request: Request) -> Filled:
    """A row has `seen:ID`, a class that is chosen as `class:ID` or typed as `other:ID`, and `family:ID`.

    `whose:ID` may leave it to someone else's answer.
    The id is in each name, so that no browser can restore a choice to the wrong row.
    """
    form, filled = {name: value.strip() for name, value in fields_of(request)}, {}
    for key in (name.removeprefix("seen:") for name in form if name.startswith("seen:")):
        name, family = form.get(f"other:{key}") or form.get(f"class:{key}", ""), form.get(f"family:{key}", "")
        seen = form[f"seen:{key}"]
        if (name or family) and form.get(f"whose:{key}") != "theirs":
            filled[key] = name, family, int(seen) if seen.isdecimal() and len(seen) < 19 else 0
    return dict(filled)


def _save(request: Request, stream: Stream, filled: Filled, then: str) -> Response:
    from driftgate.workflows.intake.answers import Answer, save_answers

    confirmed = [value for name, value in fields_of(request) if name == "new-class"]
    saved = save_answers(stream, [Answer(key, *given) for key, given in filled.items()], confirmed)
    if not saved.doubts:
        return done(then, saved.in_words, "good" if saved.imported else "warn")
    notice = saved.in_words if saved.imported else ""
    return page(
        request, "doubts.html", stream, status=status(stream), doubts=saved.doubts, notice=notice, here=then
    )


def _queue_page(request: Request, stream: Stream, **values: object) -> Response:
    from driftgate.workflows.intake.label_files import details_of
    from driftgate.workflows.intake.queue import outstanding

    offers = outstanding(stream)
    details, families = details_of(stream, offers[:OFFERS_SHOWN])
    values |= {"offers": offers, "most": OFFERS_SHOWN, "details": details, "families": families}
    return page(request, "queue.html", stream, status=status(stream), **values)
