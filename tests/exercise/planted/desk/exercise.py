import hermetic

exercise = hermetic.Exercise(
    tenants="orgs",
    actors="users",
    sign_in=lambda user: {"Authorization": user.email},
    public={"GET /published/*": "it is published"},
    shared={"themes": "anyone may use another's theme"},
    keys={"pins.target": "notes", "pins.note_id": hermetic.Off("it is another system's")},
    skip={"calls": "a row here means that the throttle is spent"},
    setup=lambda network: network.mock("https://*.test/*", hermetic.Response(200)),
)
