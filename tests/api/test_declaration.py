import sys

import pytest

from hermetic import Exercise, HermeticError, Off, Override
from hermetic.api import declaration
from hermetic.config import Config


@pytest.mark.parametrize(
    ("kind", "given", "words"),
    [
        (Off, {"reason": " "}, "needs a reason"),
        (Override, {"input": {}}, "must be a function"),
        (Override, {"headers": {"a": 1}}, "type int"),
        (Override, {"may_repeat": {"mail": ""}}, "needs a reason"),
        (Exercise, {"tenants": int}, "table's name"),
        (Exercise, {"sign_in": {}}, "must be a function"),
        (Exercise, {"overrides": {"GET /": "off"}}, "type str"),
        (Exercise, {"public": ["GET /"]}, "must be a dict"),
        (Exercise, {"setup": [print, None]}, "list of them"),
    ],
)
def test_a_wrong_value_is_refused_at_its_line(kind, given, words):
    with pytest.raises(HermeticError, match=f"X_EXERCISE_INVALID.*{words}") as raised:
        kind(**given)
    assert raised.value.at.startswith(__file__)


def test_an_exact_name_wins_over_a_pattern():
    overrides = {"GET /a/*": Off("all"), "GET /a/b": Off("one")}
    exercise = Exercise(overrides=overrides, public={"* /[x]?": "odd"})
    found = [exercise.override(name) for name in ("GET /a/b", "GET /a/{id}", "GET /b")]
    assert found == [Off("one"), Off("all"), Override()]
    assert (exercise.is_public("PUT /[x]?"), exercise.is_public("PUT /xy")) == (True, False)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("\n(", "SyntaxError.*declared.py:2"),
        ("\n\n1 / 0", "ZeroDivisionError.*declared.py:3"),
        ("import hermetic\nhermetic.Off('')", "reason.*declared.py:2"),
        ("import hermetic\nhermetic.Exercise(tenant='a')", "TypeError.*declared.py:2"),
        ("", "fix: write exercise = "),
        ("exercise = {}", "type dict"),
    ],
)
def test_a_broken_file_is_a_coded_error(tmp_path, source, words):
    assert declaration.load(Config(tmp_path)) == Exercise()
    (tmp_path / "declared.py").write_text(source)
    with pytest.raises(HermeticError, match=f"(?s)X_EXERCISE_INVALID.*{words}"):
        declaration.load(Config(tmp_path, exercise="declared:exercise"))
    sys.modules.pop("declared", None)
