"""Opens accounts: `python -m notes.accounts Acme owner@acme.test` prints the new token."""

import argparse
from dataclasses import dataclass

from notes.database import new_session
from notes.models import Org, User
from notes.tokens import issue_token


@dataclass(frozen=True)
class Account:
    org_id: int
    user_id: int
    token: str

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"}


def open_account(name: str, email: str, plan: str = "free") -> Account:
    """Commit a new org, its first user and a token for that user."""
    with new_session.begin() as session:
        user = User(org=Org(name=name, plan_code=plan), email=email)
        token = issue_token(session, user)
    return Account(org_id=user.org_id, user_id=user.id, token=token)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Open an account and print its API token.")
    parser.add_argument("name")
    parser.add_argument("email")
    parser.add_argument("--plan", default="free")
    args = parser.parse_args()
    print(open_account(args.name, args.email, args.plan).token)
