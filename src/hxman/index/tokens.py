"""Visitors' tokens. They are signed with a secret that the collection keeps, and stored nowhere."""

import hashlib
import time
from dataclasses import asdict

from itsdangerous import BadData, URLSafeSerializer

from hxman.core.settings import TOKEN_PREFIX, Grant
from hxman.messages.errors import TokenError


def signed(grant: Grant, secret: str) -> str:
    """Return the token for a grant. Anyone can read it, and nobody can change it."""
    return TOKEN_PREFIX + _serializer(secret).dumps(asdict(grant))


def grant_in(token: str, secret: str | None) -> Grant:
    """Return what a token grants, unless it is forged, withdrawn or has expired."""
    if not (secret and token.isascii() and token.startswith(TOKEN_PREFIX)):
        raise TokenError("visitor.bad_token")
    try:
        grant = Grant(**_serializer(secret).loads(token.removeprefix(TOKEN_PREFIX)))
    except BadData:
        raise TokenError("visitor.bad_token") from None
    if time.time() >= grant.expires_at:
        raise TokenError("visitor.expired")
    return grant


def _serializer(secret: str) -> URLSafeSerializer:
    return URLSafeSerializer(secret, "visitor", signer_kwargs={"digest_method": hashlib.sha256})
