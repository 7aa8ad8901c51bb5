"""How the workbench signs in, by a link or through the provider. These routes need no key."""

import secrets
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Request
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from plurisk.core.errors import NotFoundError
from plurisk.core.values import Result, Spec
from plurisk.store import sessions
from plurisk_api.access import AuditedRoute
from plurisk_api.audit import events_of
from plurisk_api.backend import Backend
from plurisk_api.permissions import admitted
from plurisk_api.problems import Refusal
from plurisk_api.provider import CHALLENGE, Provider

router = APIRouter(prefix="/sign-in", route_class=AuditedRoute, include_in_schema=False)

Text = Annotated[str, Field(max_length=4096)]


class Link(Spec):
    link: Text


class Departure(Spec):
    redirect_uri: Text


class Return(Departure):
    code: Text
    verifier: Text


class Tokens(Spec):
    tokens: list[Text] = Field(max_length=1000)


class Sessions(Result):
    tokens: dict[str, str] = Field(description="By workspace.")


@router.get("")
async def ways_to_sign_in(request: Request) -> dict[str, bool]:
    return {"provider": bool(request.app.state.backend.settings.oidc_client_id)}


@router.post("/link")
async def follow_link(request: Request, sent: Link) -> Sessions:
    backend: Backend = request.app.state.backend

    def follow() -> str | None:
        with backend.database.write() as session:
            return sessions.follow_link(session, sent.link, backend.settings.session_hours * 3600)

    token = await run_in_threadpool(follow)
    if not token or not (caller := await backend.identify(token)) or caller.lapsed:
        detail = "A link works once, for five minutes. `plurisk keys link` prints a new one."
        raise Refusal("unauthorized", detail, CHALLENGE)
    await backend.audit.record(events_of(request, caller, "sign_in"))
    return Sessions(tokens={caller.workspace: token})


@router.post("/departure")
async def go_to_the_provider(request: Request, sent: Departure) -> dict[str, str]:
    """The browser keeps the state and the verifier, so nothing is stored for someone who never returns."""
    provider, state, verifier = _provider(request), secrets.token_urlsafe(24), secrets.token_urlsafe(48)
    url = await to_thread.run_sync(
        provider.address, sent.redirect_uri, state, verifier, limiter=provider.threads
    )
    return {"url": url, "state": state, "verifier": verifier}


@router.post("/return")
async def return_from_the_provider(request: Request, sent: Return) -> Sessions:
    backend, provider = request.app.state.backend, _provider(request)
    claims = await to_thread.run_sync(
        provider.redeem, sent.redirect_uri, sent.code, sent.verifier, limiter=provider.threads
    )
    callers, seconds = admitted(backend, request, claims), backend.settings.session_hours * 3600

    def sign_in() -> Sessions:
        with backend.database.write() as session:
            return Sessions(
                tokens={one.workspace: sessions.sign_in(session, one, seconds) for one in callers}
            )

    made = await run_in_threadpool(sign_in)
    await backend.audit.record(event for one in callers for event in events_of(request, one, "sign_in"))
    return made


@router.post("/end", status_code=204)
def sign_out(request: Request, sent: Tokens) -> None:
    with request.app.state.backend.database.write() as session:
        sessions.sign_out(session, sent.tokens)


def _provider(request: Request) -> Provider:
    if not (backend := request.app.state.backend).settings.oidc_client_id:
        raise NotFoundError("This service has no provider to sign in with. Use a key.")
    return backend.provider
