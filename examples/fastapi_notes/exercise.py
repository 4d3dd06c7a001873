"""Who acts when `hermetic exercise` calls every route and runs every job."""

import hermetic

from notes.database import new_session
from notes.jobs import COURIER_URL
from notes.models import User
from notes.tokens import issue_token


def sign_in(user: hermetic.Row) -> dict[str, str]:
    with new_session.begin() as session:
        token = issue_token(session, session.get_one(User, user.id))
    return {"Authorization": f"Bearer {token}"}


exercise = hermetic.Exercise(
    tenants="orgs",
    actors="users",
    sign_in=sign_in,
    setup=lambda network: network.mock(f"POST {COURIER_URL}", hermetic.Response(202)),
)
