from contextlib import contextmanager

import shop

import hermetic

__import__("bcrypt")  # As a library may, though the app checks passwords with Werkzeug.


@hermetic.job_context
@contextmanager
def acting(user, org):
    shop.acting = [(user.id, org.id)]
    yield
    shop.acting = []


async def voucher(drawn, rows):
    return {**drawn, "coupon": f"SAVE-{rows.orgs[0].name}"}


exercise = hermetic.Exercise(
    tenants="orgs",
    actors="users",
    sign_in=lambda user: {"Authorization": str(user.id)},
    overrides={
        "POST /vouchers": hermetic.Override(input=voucher),
        "POST /broken": hermetic.Override(input=lambda drawn, rows: drawn["absent"]),
        "POST /retired": hermetic.Off("nobody calls it"),
        "GET /beta": hermetic.Override(
            actor={"beta": True, "memberships.role": "owner"},
            headers=lambda user: {"X-User": user.email},
            cookies={"theme": "dark"},
        ),
    },
    setup=lambda network: network.mock("http://rates.vendor.test/*", hermetic.Response(200)),
)
