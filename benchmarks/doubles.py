"""What `idp`, `passkey` and `push` add to a test, and to the first test of a run."""

import tempfile
from pathlib import Path

from workload import median, per_test, report, rounds

TESTS, ROUNDS = 100, rounds(3)
OPTIONS = {"rp": {"id": "a.test"}, "rpId": "a.test", "user": {"id": "AA"}, "challenge": "AA"}
OPTIONS |= {"pubKeyCredParams": [], "authenticatorSelection": {"residentKey": "required"}}
PASSKEY = "passkey.register(OPTIONS, algorithm={!r}); passkey.authenticate(OPTIONS)"
CASES = {
    "no fixture": ("", "pass"),
    "one network.mock, to compare": ("network", "network.mock('https://a.test', Response())"),
    "idp, and an ID token": ("idp", "idp.add_user('ann@example.test'); idp.id_token()"),
    "passkey, both ceremonies, ES256": ("passkey", PASSKEY.format("ES256")),
    "passkey, both ceremonies, RS256": ("passkey", PASSKEY.format("RS256")),
    "push, and a subscription": ("push", "push.subscribe()"),
}
TEST = """
import pytest
from hermetic import Response
{imports}
OPTIONS = {options}

@pytest.mark.parametrize("n", range({tests}))
def test_it(n, {fixture}):
    {body}
"""
# An app that verifies signatures has loaded this already.
IMPORTS = "from cryptography.hazmat.primitives.asymmetric import ec; ec.generate_private_key(ec.SECP256R1())"
FIRST = """
def pytest_unconfigure():
    with open("first", "w") as file:
        file.write(str((starts[1] - starts[0]) * 1000))
"""


def main():
    each, first = ({name: [] for name in CASES} for _ in range(2))
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "pyproject.toml").write_text("[tool.hermetic]\n")
        for _ in range(ROUNDS):
            for name, (fixture, body) in CASES.items():
                test = TEST.format(
                    imports=IMPORTS, options=OPTIONS, tests=TESTS, fixture=fixture, body=body
                )
                each[name].append(per_test(root, FIRST, test, ["hermetic"]))
                first[name].append(float((root / "first").read_text()))
    for name in list(CASES)[1:]:
        for label, times in (("each test", each), ("first test", first)):
            added = median(times[name]) - median(times["no fixture"])
            report(f"{name}: {label}", added, "ms", "at most 10")
