"""An SDK still retries what the seal refused, but does not wait for seconds in between."""

from typing import Any

from hermetic.hooks import around
from hermetic.network import seal


def _hurry(owner: Any, name: str) -> None:
    @around(owner, name)
    def _(delay: Any, *args: Any, **keywords: Any) -> Any:
        return 0 if seal.hurry else delay(*args, **keywords)


def stainless(module: Any) -> None:
    _hurry(module.BaseClient, "_calculate_retry_timeout")


def stripe(module: Any) -> None:
    _hurry(module.HTTPClient, "_sleep_time_seconds")


def botocore_legacy(module: Any) -> None:
    _hurry(module, "delay_exponential")


def botocore(module: Any) -> None:
    _hurry(module.ExponentialBackoff, "delay_amount")


def urllib3(module: Any) -> None:
    _hurry(module.Retry, "get_backoff_time")
