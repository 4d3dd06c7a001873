"""API tokens. Only their hashes are stored."""

import hashlib
import secrets

from sqlalchemy import select
from sqlalchemy.orm import Session

from notes.models import ApiToken, User


def issue_token(session: Session, user: User) -> str:
    token = f"notes_{secrets.token_urlsafe(32)}"
    session.add(ApiToken(user=user, token_hash=_hash(token)))
    return token


def user_for_token(session: Session, token: str) -> User | None:
    return session.scalar(select(User).join(ApiToken).where(ApiToken.token_hash == _hash(token)))


def _hash(token: str) -> str:
    # A token is 256 random bits, so it needs neither a salt nor a slow hash.
    return hashlib.sha256(token.encode()).hexdigest()
