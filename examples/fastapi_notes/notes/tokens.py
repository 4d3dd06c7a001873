"""API tokens: a stored id and its signature, so the database alone cannot make one."""

import hmac
import os
from datetime import UTC, datetime, timedelta
from uuid import UUID

from sqlalchemy import select
from sqlalchemy.orm import Session

from notes.models import ApiToken, User

LIFETIME = timedelta(days=90)
_KEY = os.environ["SECRET_KEY"].encode()


def issue_token(session: Session, user: User) -> str:
    session.add(token := ApiToken(user=user))
    session.flush()
    return f"{token.public_id}.{_signature(str(token.public_id))}"


def user_for_token(session: Session, token: str) -> User | None:
    public_id, _, signature = token.partition(".")
    if not hmac.compare_digest(signature.encode(), _signature(public_id).encode()):
        return None
    live = ApiToken.created_at > datetime.now(UTC) - LIFETIME
    query = select(User).join(ApiToken).where(ApiToken.public_id == UUID(public_id), live)
    return session.scalar(query)


def _signature(public_id: str) -> str:
    return hmac.new(_KEY, public_id.encode(), "sha256").hexdigest()
