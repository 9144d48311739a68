"""What happens to every form: it acts once however often it is clicked, and what was filled in is never lost."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from time import monotonic
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Request, Response

from driftgate.errors import DriftgateError, InputError
from driftgate.web.access import SMALL_BODY_MB, GuardedRoute, Handler, caller_of, is_from_own_page
from driftgate.web.body_limit import limited
from driftgate.web.dashboard.rendering import Fields, done, fields_of, origin_of
from driftgate.workflows.release.channels import MovedError
from driftgate.workflows.release.publish import UnpublishedError

REPEAT_SECONDS = 30
OF_SIGNING_IN = ("token", "then", "resend")
Text = Annotated[str, Form()]


class Repeats:
    """Gives the second of two identical forms the reply of the first."""

    def __init__(self) -> None:
        self._replies: dict[object, Future[Response]] = {}
        self._ends: dict[object, float] = {}

    async def once(self, key: object, act: Callable[[], Awaitable[Response]], seconds: float) -> Response:
        """seconds: how long after a success a repeat is still one"""
        for old in [each for each, end in list(self._ends.items()) if end <= monotonic()]:
            self._ends.pop(old, None)
            self._replies.pop(old, None)
        own = Future[Response]()
        own.set_running_or_notify_cancel()  # so that a waiter who leaves cannot cancel it
        if (first := self._replies.setdefault(key, own)) is not own:
            return await asyncio.wrap_future(first)
        try:
            own.set_result(await act())
        except BaseException as error:
            own.set_exception(error)
            seconds = 0
        finally:
            self._ends[key] = monotonic() + seconds
        return own.result()


class PageRoute(GuardedRoute):
    def get_route_handler(self) -> Handler:
        guarded = super().get_route_handler()

        async def keeping_the_form(request: Request) -> Response:
            try:
                return await guarded(request)
            except (HTTPException, DriftgateError) as error:
                # The guard refused it, or could not reach the database. The page that says so can send it again.
                is_passing = isinstance(error, DriftgateError) or error.status_code in (401, 403)
                # Another site must not get to fill that page in.
                if is_passing and not hasattr(request.state, "fields") and is_from_own_page(request):
                    await read_fields(limited(request, SMALL_BODY_MB, ()))
                raise

        return keeping_the_form if "POST" in (self.methods or ()) else guarded

    def admitted_handler(self) -> Handler:
        handle, repeats = super().admitted_handler(), Repeats()

        async def act(request: Request) -> Response:
            try:
                return await handle(request)
            except MovedError as error:  # The page that sent it shows how things now stand.
                reason = dict(fields_of(request)).get("reason")
                kept = f" Your reason was: {reason}" if reason else ""
                return done(origin_of(request), f"{error}{kept}", "warn")
            except UnpublishedError as error:
                return done(origin_of(request), str(error), "warn")

        async def acting_once(request: Request) -> Response:
            fields = await read_fields(request)
            key = caller_of(request).token, str(request.url), tuple(fields)
            # Each page has its own `once`. Without that, only a request that overlaps can be told to be a repeat.
            return await repeats.once(key, lambda: act(request), REPEAT_SECONDS * ("once" in dict(fields)))

        return acting_once if "POST" in (self.methods or ()) else handle


def page_router() -> APIRouter:
    return APIRouter(route_class=PageRoute, include_in_schema=False)


async def read_fields(request: Request) -> Fields:
    given = (await request.form()).multi_items()
    fields = [(name, value) for name, value in given if isinstance(value, str) and name not in OF_SIGNING_IN]
    request.state.fields = fields
    return fields


def required(reason: str) -> str:
    if not reason.strip():
        raise InputError("The reason is empty. Say why, for the history.")
    return reason
