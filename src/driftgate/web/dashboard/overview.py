"""The overview: how good is the model, and does anything need me?"""

from collections.abc import Iterator
from contextlib import suppress

from fastapi import Request, Response

from driftgate.errors import NotFoundError
from driftgate.estimate import Estimate
from driftgate.records import FROZEN
from driftgate.reports.blocks import Tile, Timeline
from driftgate.reports.estimate_page import estimate_tiles
from driftgate.reports.wording import percent
from driftgate.web.dashboard.forms import page_router
from driftgate.web.dashboard.rendering import Moves, PageStream, address, done, page
from driftgate.workflows.registry import catalogue
from driftgate.workflows.status import cycle_state, request_cycle, status

router = page_router()
EVENTS_SHOWN = 5
CHARTS_SHOWN = 2


@router.get("/")
def overview(request: Request, stream: PageStream, moves: Moves) -> Response:
    from driftgate.reports.trend import trend_charts
    from driftgate.workflows.intake.queue import outstanding
    from driftgate.workflows.reporting.views import view_report

    now, charts = status(stream), list[Timeline]()
    with suppress(NotFoundError):
        charts = trend_charts(view_report(stream).trend)[:CHARTS_SHOWN]
    return page(
        request,
        "overview.html",
        stream,
        moves=moves,
        status=now,
        tiles=list(_tiles(now.estimate)) if now.estimate else [],
        charts=charts,
        cycle=cycle_state(stream),
        offers=len(outstanding(stream)),
        events=catalogue.list_history(stream)[::-1][:EVENTS_SHOWN],
    )


@router.post("/cycles")
def ask_for_cycle(stream: PageStream) -> Response:
    request_cycle(stream)
    return done(address(stream, "/#cycle"), "A cycle is requested.")


def _tiles(estimate: Estimate) -> Iterator[Tile]:
    yield from estimate_tiles(estimate)
    if (frozen := estimate.others.get(FROZEN)) and frozen.headline:
        measure = "F1" if estimate.has_clean else "accuracy"
        yield Tile("Without retraining", percent(frozen.headline.value), f"first version's {measure}")
