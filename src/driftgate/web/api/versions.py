"""The registry: versions, channels, the pause and overrides."""

from datetime import datetime
from typing import Annotated, Literal

from fastapi import Query, Response
from pydantic import Field

from driftgate.web.api.shared import (
    VERSION_HEADER,
    InStream,
    ModelInPath,
    StrictBody,
    WithReason,
    api_router,
    csv_reply,
    json_reply,
)
from driftgate.workflows.registry import catalogue, diff, export
from driftgate.workflows.registry.standing import HistoryEntry
from driftgate.workflows.release import channels, overrides
from driftgate.workflows.status import Status, status

router = api_router("registry")


class Search(StrictBody):
    period: str | None = Field(None, description="One, or a range such as `2026-W01..2026-W09`.")
    arm: str | None = None
    decision: str | None = None
    tag: tuple[str, ...] = ()
    metric: list[str] = Field([], description="A bound on its quality while live, such as `f1>=0.9`.")
    quality: bool = Field(False, description="Whether to work out each version's quality while live.")


class Move(WithReason):
    channel: Literal["stable", "canary"] = "stable"


class Rollback(Move):
    live: int | None = Field(None, description="The version to leave. If another is live, the reply is 409.")


class Notes(StrictBody):
    add_tags: tuple[str, ...] = ()
    remove_tags: tuple[str, ...] = ()
    note: str | None = None


class Verdict(StrictBody):
    label: str
    reason: str
    expires: str | None = Field(None, description="A duration such as `7d`, or a time.")


@router.get("/versions", response_model=list[catalogue.VersionSummary])
def list_versions(stream: InStream, search: Annotated[Search, Query()]) -> Response:
    """The oldest first."""
    where = catalogue.Filter(search.period, search.arm, search.decision, search.tag, search.metric)
    return json_reply(catalogue.list_versions(stream, where, with_quality=search.quality))


@router.get("/versions/{model}")
def show_version(
    stream: InStream,
    model: ModelInPath,
    at: Annotated[datetime | None, Query(description="What the channel pointed to at that time.")] = None,
    quality: bool = False,
) -> catalogue.VersionInfo:
    return catalogue.show(stream, model, at, with_quality=quality)


@router.patch("/versions/{model}")
def annotate_version(stream: InStream, model: ModelInPath, notes: Notes) -> catalogue.VersionInfo:
    """Changes its tags and its note."""
    return catalogue.annotate(stream, model, **notes.model_dump())


@router.get("/versions/{model}/lineage")
def show_lineage(stream: InStream, model: ModelInPath) -> list[int]:
    """Its parent, that one's parent, and so on."""
    return catalogue.lineage(stream, model)


@router.get("/versions/{model}/diff/{other}")
def diff_versions(stream: InStream, model: ModelInPath, other: ModelInPath) -> diff.Diff:
    return diff.diff(stream, model, other)


@router.get(
    "/versions/{model}/labels", response_class=Response, responses={200: {"content": {"text/csv": {}}}}
)
def export_training_labels(stream: InStream, model: ModelInPath) -> Response:
    """The ids and labels that it was trained on, as CSV."""
    found, names = export.remembered_labels(stream, model), export.RememberedLabel.__dataclass_fields__
    return csv_reply([{name: [getattr(each, name) for each in found] for name in names}])


@router.get(
    "/versions/{model}/bundle", response_class=Response, responses={200: {"content": {"application/zip": {}}}}
)
def export_bundle(stream: InStream, model: ModelInPath) -> Response:
    """Its manifest and ONNX model. Unsigned: clients should pull from /published instead."""
    version, packed = export.packed_bundle(stream, model)
    saved_as = f'attachment; filename="{stream.name}-{version.number}.zip"'
    headers = {VERSION_HEADER: str(version.number), "Content-Disposition": saved_as}
    return Response(packed, 200, headers, "application/zip")


@router.post("/versions/{model}/promote")
def promote(stream: InStream, model: ModelInPath, move: Move | None = None) -> catalogue.VersionInfo:
    """Makes it live, or approves it if it is held. A rejected version takes a reason."""
    move = move or Move()
    return catalogue.show(stream, channels.promote(stream, model, move.reason, move.channel))


@router.post("/rollback")
def rollback(stream: InStream, move: Rollback | None = None) -> catalogue.VersionInfo:
    """Returns to what was live before, and pauses automatic promotion. Gives the version that is now live."""
    move = move or Rollback()
    return catalogue.show(stream, channels.rollback(stream, move.reason, move.channel, live=move.live))


@router.post("/pause")
def pause(stream: InStream, given: WithReason | None = None) -> Status:
    channels.set_paused(stream, True, given.reason if given else None)
    return status(stream)


@router.post("/resume")
def resume(stream: InStream, given: WithReason | None = None) -> Status:
    channels.set_paused(stream, False, given.reason if given else None)
    return status(stream)


@router.get("/history")
def list_history(
    stream: InStream, model: str | None = None, channel: str | None = None
) -> list[HistoryEntry]:
    """Who did what, and why. The oldest first."""
    return catalogue.list_history(stream, model, channel)


@router.get("/overrides")
def list_overrides(stream: InStream) -> list[overrides.OverrideInfo]:
    return overrides.list_overrides(stream)


@router.put("/overrides/{sample_id:path}")
def add_override(stream: InStream, sample_id: str, verdict: Verdict) -> overrides.OverrideInfo:
    """Binds `score`, this API and the clients at once."""
    return overrides.add_override(stream, sample_id, verdict.label, verdict.reason, verdict.expires)


@router.delete("/overrides/{sample_id:path}", status_code=204)
def remove_override(stream: InStream, sample_id: str, reason: str | None = None) -> None:
    overrides.remove_override(stream, sample_id, reason)
