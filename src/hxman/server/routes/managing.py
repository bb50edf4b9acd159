"""The routes for a collection's settings, its visitors' tokens and its clicks."""

from dataclasses import asdict
from typing import Any

from fastapi import APIRouter, Request, Response

from hxman.server.access import Access, check_manages
from hxman.server.answers import JsonAnswer
from hxman.server.library import Library
from hxman.server.limits import WorkQueue
from hxman.server.request_schemas import ClicksBody, SettingsBody, TokenBody
from hxman.server.response_schemas import ClickReportJson, SettingsJson, TokenJson


def routes(library: Library, access: Access) -> APIRouter:
    """Make these routes, which share one queue."""
    api = APIRouter(prefix="/api")
    queue = WorkQueue()

    @api.get("/settings", response_model=SettingsJson)
    async def settings(collection: str | None = None) -> JsonAnswer:
        """Give a collection's settings."""
        return JsonAnswer(asdict(await queue.run(library[collection].collection.settings)))

    @api.patch("/settings", response_model=SettingsJson)
    async def configure(
        body: SettingsBody, request: Request, collection: str | None = None
    ) -> JsonAnswer:
        """Change the settings that the body names, and give all. This needs the write token."""
        access.check_writes(request)
        changes: Any = body.model_dump(exclude_unset=True)
        served = library[collection]
        changed = await queue.run(lambda: served.write(lambda target: target.configure(**changes)))
        return JsonAnswer(asdict(changed))

    @api.post("/tokens", response_model=TokenJson)
    async def token(body: TokenBody, request: Request, collection: str | None = None) -> JsonAnswer:
        """Make a token that a visitor's browser may hold.

        This is for the server's own user, or needs the write token.
        """
        await check_manages(request)
        target = library[collection].collection
        made = await queue.run(lambda: target.token(where=body.where, expires_in=body.expires_in))
        return JsonAnswer({"token": made})

    @api.delete("/tokens", status_code=204)
    async def revoke_tokens(request: Request, collection: str | None = None) -> Response:
        """Withdraw all visitors' tokens.

        This is for the server's own user, or needs the write token.
        """
        await check_manages(request)
        await queue.run(library[collection].collection.revoke_tokens)
        return Response(status_code=204)

    @api.put("/clicks", response_model=ClickReportJson)
    async def learn(
        body: ClicksBody, request: Request, collection: str | None = None
    ) -> JsonAnswer:
        """Learn from clicks, in place of any earlier ones, and report the gain.

        It runs a few hundred searches, so it may take a minute. This needs the write token.
        """
        access.check_writes(request)
        target = library[collection].collection
        return JsonAnswer(asdict(await queue.run(lambda: target.learn(body.clicks))))

    @api.delete("/clicks", status_code=204)
    async def forget_clicks(request: Request, collection: str | None = None) -> Response:
        """Forget what was learned from clicks. This needs the write token."""
        access.check_writes(request)
        await queue.run(library[collection].collection.forget_clicks)
        return Response(status_code=204)

    return api
