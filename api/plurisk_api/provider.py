"""The hospital's OpenID Connect provider: checking its tokens, and the code flow with PKCE."""

import base64
import hashlib
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import httpx
import jwt
from anyio import CapacityLimiter

from plurisk.settings import Settings
from plurisk.store.keys import Caller
from plurisk_api.problems import Refusal

log = logging.getLogger(__name__)

CHALLENGE = {"WWW-Authenticate": "Bearer"}

_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)] + ["EdDSA"]
_NAME_CLAIMS = ("preferred_username", "upn", "email", "name", "sub")
_WAIT_SECONDS, _CLOCK_SECONDS = 5, 30
# An unknown key has the provider's keys fetched again, but at most this often.
_REFETCH_SECONDS = 1
_FAULTS: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "has expired",
    jwt.InvalidAudienceError: "is meant for another audience",
    jwt.InvalidIssuerError: "is from another issuer",
    jwt.PyJWKClientError: "is signed with none of the provider's keys",
}


class Provider:
    """Its methods may wait for the network, and so run on its own `threads`."""

    def __init__(self, settings: Settings) -> None:
        assert settings.oidc_issuer
        self._settings, self._issuer = settings, settings.oidc_issuer
        self.threads = CapacityLimiter(4)

    @cached_property
    def _endpoints(self) -> dict[str, Any]:
        url = f"{self._issuer.rstrip('/')}/.well-known/openid-configuration"
        with _reaching():
            return httpx.get(url, timeout=_WAIT_SECONDS).raise_for_status().json()

    @cached_property
    def _keys(self) -> jwt.PyJWKClient:
        url = self._endpoints["jwks_uri"]
        return jwt.PyJWKClient(url, timeout=_WAIT_SECONDS, cooldown_duration=_REFETCH_SECONDS)

    def claims_of(self, token: str, audience: str | None = None) -> dict[str, Any]:
        settings = self._settings
        try:
            key_id = jwt.get_unverified_header(token).get("kid")
            with _reaching():
                # A provider with one key needn't name it.
                key = self._keys.get_signing_key(key_id) if key_id else self._keys.get_jwk_set().keys[0]
            return jwt.decode(
                token,
                key.key,
                _ALGORITHMS,
                {"require": ["exp", "sub"]},
                audience=audience or settings.oidc_audience or settings.oidc_client_id,
                issuer=self._issuer,
                leeway=_CLOCK_SECONDS,
            )
        except (jwt.PyJWTError, TypeError) as error:
            fault = _FAULTS.get(type(error), "is not valid")
            raise Refusal("unauthorized", f"This token {fault}.", CHALLENGE) from None

    def person(self, claims: Mapping[str, Any]) -> tuple[str, str]:
        """The id that never changes, and a name to know them by."""
        name = next(str(claims[one]) for one in _NAME_CLAIMS if claims.get(one) or one == "sub")
        return f"person:{claims['sub']}", name

    def callers(self, claims: Mapping[str, Any]) -> list[Caller]:
        """The most that the person's groups allow in each workspace, in the order of the setting."""
        name = self._settings.oidc_groups_claim
        groups: Any = claims
        for step in [name] if name in claims else name.split("."):
            groups = groups.get(step) if isinstance(groups, Mapping) else None
        held: dict[str, set[str]] = {}
        for grant in self._settings.oidc_groups:
            if grant.group in (groups if isinstance(groups, list) else [groups]):
                held.setdefault(grant.workspace, set()).add(grant.access)
        key_id, person = self.person(claims)
        return [
            Caller(key_id, workspace, "write" if "write" in may else "read", "read+rows" in may, (), person)
            for workspace, may in held.items()
        ]

    def address(self, redirect_uri: str, state: str, verifier: str) -> str:
        """Where a browser goes to sign in."""
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=")
        query = {
            "response_type": "code",
            "client_id": self._settings.oidc_client_id,
            "scope": self._settings.oidc_scopes,
            "redirect_uri": redirect_uri,
            "state": state,
            "nonce": _nonce(verifier),
            "code_challenge": challenge.decode(),
            "code_challenge_method": "S256",
        }
        return str(httpx.URL(self._endpoints["authorization_endpoint"]).copy_merge_params(query))

    def redeem(self, redirect_uri: str, code: str, verifier: str) -> dict[str, Any]:
        """The claims of whoever came back with this code."""
        client_id, secret = self._settings.oidc_client_id or "", self._settings.oidc_client_secret
        form = {"grant_type": "authorization_code", "client_id": client_id, "redirect_uri": redirect_uri}
        form |= {"code": code, "code_verifier": verifier}
        auth = (client_id, secret.get_secret_value()) if secret else None
        with _reaching():
            answer = httpx.post(
                self._endpoints["token_endpoint"], data=form, auth=auth, timeout=_WAIT_SECONDS
            )
            token = None if answer.is_client_error else answer.raise_for_status().json().get("id_token")
        if not token or (claims := self.claims_of(token, client_id)).get("nonce") != _nonce(verifier):
            raise Refusal("unauthorized", "The provider didn't confirm this sign-in. Try again.", CHALLENGE)
        return claims


def _nonce(verifier: str) -> str:
    return hashlib.sha256(f"nonce {verifier}".encode()).hexdigest()


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except (httpx.HTTPError, jwt.PyJWKClientConnectionError, OSError, ValueError) as error:
        log.warning("the sign-in provider is unreachable", exc_info=error)
        detail = "The sign-in provider can't be reached. Try again shortly. Keys work without it."
        raise Refusal("unavailable", detail, {"Retry-After": "5"}) from None
