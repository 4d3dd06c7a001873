"""The `idp`, `passkey` and `push` fixtures."""

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from hermetic.doubles.idp import Idp
    from hermetic.doubles.passkey import Passkey
    from hermetic.doubles.push import Push
    from hermetic.network.handle import Network


@pytest.fixture
def idp(network: "Network") -> "Idp":
    """An OpenID provider: add_user(), sign_in_as(), authorize(), id_token() and tamper()."""
    from hermetic.doubles.idp import Idp

    return Idp(network)


@pytest.fixture
def passkey() -> "Passkey":
    """A WebAuthn authenticator: register(), authenticate(), tamper() and attach(page)."""
    from hermetic.doubles.passkey import Passkey

    return Passkey()


@pytest.fixture
def push(network: "Network") -> "Push":
    """A Web Push service and its devices: subscribe(), deliveries and fail_once()."""
    from hermetic.doubles.push import Push

    return Push(network)
