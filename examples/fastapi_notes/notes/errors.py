"""How errors become responses."""

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse


def invalid_request(_request: Request, error: RequestValidationError) -> JSONResponse:
    """FastAPI's 422 without its echo of the input, which crashes on NaN or a lone surrogate."""
    detail = [{key: problem[key] for key in ("type", "loc", "msg")} for problem in error.errors()]
    return JSONResponse({"detail": detail}, status_code=422)
