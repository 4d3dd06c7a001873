"""Has a model sum up an org's latest notes: `python -m notes.digest ORG_ID`."""

import os
import sys

import httpx2
from sqlalchemy import select

from notes.database import new_session
from notes.models import Note

LATEST = 20
INSTRUCTIONS = "Sum up these notes in three sentences, for a colleague who has been away."


def digest(org_id: int) -> str:
    query = select(Note.title, Note.body).where(Note.org_id == org_id)
    with new_session() as session:
        notes = session.execute(query.order_by(Note.id.desc()).limit(LATEST)).all()
    if not notes:
        return "Nothing has been written."
    answer = httpx2.post(
        "https://api.openai.com/v1/chat/completions",
        headers={"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"},
        json={
            "model": os.environ.get("DIGEST_MODEL", "gpt-4o-mini"),
            "messages": [
                {"role": "system", "content": INSTRUCTIONS},
                {"role": "user", "content": "\n\n".join(f"# {n.title}\n{n.body}" for n in notes)},
            ],
        },
        timeout=60,
    )
    if answer.is_error:
        return f"The latest notes: {', '.join(note.title for note in notes)}."
    return answer.json()["choices"][0]["message"]["content"]


if __name__ == "__main__":
    print(digest(int(sys.argv[1])))
