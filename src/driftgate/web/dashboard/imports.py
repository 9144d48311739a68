"""The page of imports: did my file go in, and if not, what can I do?"""

from collections.abc import Mapping
from typing import Annotated

from fastapi import Path, Request, Response
from pydantic import ValidationError

from driftgate.errors import InputError
from driftgate.phrases import counted
from driftgate.web.api.samples import SampleUpload
from driftgate.web.dashboard.forms import Text, page_router, required
from driftgate.web.dashboard.rendering import Paged, PageNumber, PageStream, address, done, fields_of, page
from driftgate.workflows.home import Stream
from driftgate.workflows.intake import imports, inbox_state

router = page_router()
FLAGS = {
    name: each
    for name, each in SampleUpload.model_json_schema()["properties"].items()
    if name in inbox_state.FLAGS
}


@router.get("/imports")
def list_imports(request: Request, stream: PageStream, number: PageNumber = 1) -> Response:
    return _page(request, stream, number, tried=None)


@router.post("/imports/{number}/withdraw")
def withdraw(stream: PageStream, number: Annotated[int, Path(ge=1)], reason: Text = "") -> Response:
    gone = imports.withdraw(stream, number, required(reason))
    notice = (
        f"Withdrew {counted(gone.samples, 'sample')} and {counted(gone.labels, 'label')} of import {number}."
    )
    return done(address(stream, "/imports"), notice)


@router.post("/inbox/dismiss")
def dismiss(stream: PageStream, file: Text) -> Response:
    inbox_state.dismiss(stream, file)
    return done(address(stream, "/imports"), "The file is dismissed.")


@router.post("/inbox/read")
def read_again(request: Request, stream: PageStream, file: Text) -> Response:
    from driftgate.workflows.intake.inbox_reading import read_again

    flags = {name: value.strip() for name, value in fields_of(request) if name in FLAGS and value.strip()}
    try:
        return done(address(stream, "/imports"), read_again(stream, file, _upload(flags).options))
    except InputError as error:  # It may need another flag, beside those that were given.
        return _page(request, stream, 1, tried={"file": file, "message": str(error), "flags": flags})


def _upload(flags: Mapping[str, str]) -> SampleUpload:
    lists = {
        name: [part.strip() for part in value.split(",")]
        for name, value in flags.items()
        if FLAGS[name].get("type") == "array"
    }
    try:
        return SampleUpload.model_validate({**flags, **lists})
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"--{str(first['loc'][0]).replace('_', '-')}: {first['msg']}.") from None


def _page(request: Request, stream: Stream, number: int, tried: object) -> Response:
    return page(
        request,
        "imports.html",
        stream,
        files=inbox_state.list_files(stream),
        paged=Paged.of(imports.list_imports(stream), number),
        tried=tried,
        flags=FLAGS,
        flags_named=inbox_state.flags_named,
    )
