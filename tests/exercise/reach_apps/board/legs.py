"""The app as the `api` fixture calls it."""

import pytest

import hermetic
from hermetic.api import app
from hermetic.api.client import Api
from hermetic.exercise import contracts, world


def look(sandbox, subjects, reached):
    api, form = Api(app.of(sandbox), contracts.run), {"title": "new", "points": 1, "kind": "bug"}
    with world.open(sandbox, 2) as small:
        ada = api.as_(small.graph.rows("user", 0)[0])
        assert ada.post("/cards/new", data=form).headers["location"] == "/cards"
        assert ada.post("/cards/new", data=form, csrf=False).status_code == 400
        assert ada.post("/cards/new", data=form | {"csrf_token": "wrong"}).status_code == 400
        assert api.get("/vendor").status_code == 503
        with pytest.raises(KeyError):
            ada.get("/crash")
        for name in ("GET /never/{card_id}", "POST /join", "POST /cards/{card_id}/delete"):
            with pytest.raises(hermetic.HermeticError, match="X_CONTRACT_EXERCISE_UNREACHED"):
                ada.contract(name, runs=1)
        ada.contract("GET /cards", runs=1)
    return {}
