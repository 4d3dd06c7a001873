"""The ASGI app."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError

from notes.database import engine
from notes.errors import invalid_request
from notes.routes import live, notes, org, tags


@asynccontextmanager
async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
    yield
    engine.dispose()


app = FastAPI(title="Notes", lifespan=lifespan)
app.exception_handler(RequestValidationError)(invalid_request)
app.include_router(live.router)
app.include_router(notes.router)
app.include_router(org.router)
app.include_router(tags.router)
