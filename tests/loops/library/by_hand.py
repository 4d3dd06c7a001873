"""An app with no ORM."""


class Book:
    def __init__(self, fetch, author_id):
        self.fetch, self.author_id = fetch, author_id

    @property
    async def author(self):
        return await self.fetch("select name from authors where id = %s", self.author_id)  # lazy


async def loop(kind, fetch):
    for (key,) in await fetch("select author_id from books"):
        if kind == "lazy":
            await Book(fetch, key).author
        elif kind == "key":
            await fetch("select id from authors where id = %s", key)  # key
        elif kind == "prefetch":
            await fetch("select id from books where author_id = any(%s)", [key])  # prefetch
        else:
            await fetch(f"select id from authors where name = 'a{key}'")  # raw


async def repaired(kind, fetch):
    keys = [key for (key,) in await fetch("select author_id from books")]
    names = ", ".join(f"'a{key}'" for key in keys)
    return await fetch(
        *{
            "lazy": ["select name from books join authors a on a.id = author_id"],
            "key": ["select id from authors where id = any(%s)", keys],
            "prefetch": ["select id from books where author_id = any(%s)", keys],
            "raw": [f"select id from authors where name in ({names})"],
        }[kind]
    )


def write_each(cursor):
    for n in range(6):
        write_one(cursor, n)


def write_one(cursor, n):
    cursor.execute("insert into notes (body) values (%s) returning id", [str(n)])  # write
    cursor.execute("select body from notes where id = %s", cursor.fetchone())


def write_pages(cursor):
    for _ in range(6):
        cursor.execute("insert into notes (body) values ('a'), ('b')")


def mentors(cursor, key):
    cursor.execute("select mentor_id from authors where id = %s", [key])  # recursion
    [key] = cursor.fetchone()
    return [key, *mentors(cursor, key)] if key else []
