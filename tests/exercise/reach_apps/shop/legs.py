"""What the proofs do with a recipe, and what other declarations lead to."""

import json
from dataclasses import replace
from unittest import mock

import hermetic
from hermetic.api import app, declaration
from hermetic.api.operations import Call
from hermetic.exercise import crashes, tenancy, world


def look(sandbox, subjects, reached):
    found = {}
    with world.open(sandbox, 8) as large:

        def legs(name, *tenants):
            subject, recipe = subjects[name], reached[name].recipe
            with large.trial(subject, recipe):
                return [
                    large.perform(subject, large.call(subject, recipe, at or 0), at)
                    for at in tenants
                ]

        def owners(table, *ids):
            rows = {row.id: row for row in large.graph.rows(table)}
            return [large.owner(table, rows[each]) for each in ids]

        a, b, nobody = legs("GET /orgs/{slug}/projects/{id}", 0, 1, None)
        found["children"] = [len(json.loads(seen.answer.body)) for seen in (a, b)]
        found["anonymous"] = nobody.answer.status
        found["legs"] = [json.loads(seen.answer.body) for seen in legs("GET /limited", 0, 1)]
        made = [seen.effects for seen in legs("POST /tasks", 0, 1)]
        found["made"] = [[large.owner("tasks", each[0].source.after), len(each)] for each in made]
        drawn = Call(body={"title": "drawn", "projectId": 0, "label_ids": [0]})
        body = large.call(subjects["POST /tasks"], reached["POST /tasks"].recipe, 1, 0, drawn).body
        found["drawn"] = [
            body["title"],
            *owners("projects", body["projectId"]),
            *owners("labels", *body["label_ids"]),
        ]
        found["killed"] = crashes.prove(large, subjects["job:whose"], reached["job:whose"]).status
    return found | {name: declaring(sandbox, subjects, *case) for name, case in CASES.items()}


def overriding(**terms):
    return {"overrides": {"POST /tasks": hermetic.Override(**terms)}}


CASES = {
    "no tenants": ["POST /tasks", {"tenants": None}],
    "no actors": ["POST /tasks", {"actors": None, "sign_in": None}],
    "neither": ["job:tidy", {"tenants": None, "actors": None, "sign_in": None}],
    "wrong sign_in": ["POST /tasks", {"sign_in": lambda user: {}}],
    "only A": ["POST /tasks", {"sign_in": lambda user: {"Authorization": str(int(user.id == 1))}}],
    "always A": ["POST /tasks", {"sign_in": lambda user: {"Authorization": "1"}}],
    "misspelt shared": ["POST /tasks", {"shared": {"plan": "all see them"}}],
    "misspelt override": ["POST /tasks", {"overrides": {"POST /task": hermetic.Override()}}],
    "misspelt table": ["POST /tasks", {"tenants": "org"}],
    "misspelt column": ["POST /tasks", overriding(actor={"betta": True})],
    "refused role": ["POST /tasks", overriding(actor={"memberships.role": "king"})],
    "no headers": ["POST /tasks", overriding(headers=lambda user: None)],
    "allow": ["POST /tasks", {"setup": [lambda network: network.allow("rates.vendor.test")]}],
    "broken setup": ["POST /tasks", {"setup": lambda network: 1 / 0}],
    "no users": ["POST /tasks", {"actors": "seal_uses"}],
}


def declaring(sandbox, subjects, name, changes):
    other = replace(declaration.load(sandbox.config), **changes)
    with (
        mock.patch.object(declaration, "load", return_value=other),
        mock.patch.object(app.of(sandbox), "exercise", other),
    ):
        try:
            world.subjects(sandbox)
            with world.open(sandbox, 2) as opened:
                reach = opened.reach(subjects[name])
                outcomes = {name: reach.outcome, "GET /search": "reached"}
                sign_in = opened.of_sign_in(list(subjects.values()), outcomes)
                proof = tenancy.prove(opened, subjects[name], reach)
                told = *reach.findings, sign_in, proof.status, proof.note, *proof.findings
                return "\n".join(map(str, (reach.outcome, *told)))
        except hermetic.HermeticError as error:
            return str(error)
