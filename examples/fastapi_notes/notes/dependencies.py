"""What routes ask for: a session and the authenticated caller."""

from collections.abc import Iterator
from typing import Annotated

from fastapi import Depends, HTTPException, status
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from sqlalchemy.orm import Session

from notes.database import new_session
from notes.models import User
from notes.tokens import user_for_token


def request_session() -> Iterator[Session]:
    """Routes commit before they answer; whatever they leave uncommitted is rolled back."""
    with new_session() as session:
        yield session


DbSession = Annotated[Session, Depends(request_session)]
Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def authenticate(session: DbSession, credentials: Credentials) -> User:
    user = user_for_token(session, credentials.credentials) if credentials else None
    if user is None:
        raise HTTPException(
            status.HTTP_401_UNAUTHORIZED,
            "A valid bearer token is required.",
            headers={"WWW-Authenticate": "Bearer"},
        )
    return user


Caller = Annotated[User, Depends(authenticate)]
