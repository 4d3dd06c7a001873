"""Guess from the source who an app's tenants and actors are, and how an actor signs in."""

import ast
import json
import re
from collections import Counter
from dataclasses import dataclass, field

from hermetic.verify.syntax import assignments, last_name, string

_TENANT = re.compile(
    r"(?:tenant|org|organi[sz]ation|team|(?:work)?space|compan(?:y|ie)|account|shop|store|household"
    r"|club|school|clinic|project)s?"
)
_ACTOR = re.compile(r"(?:custom|app)?(?:users?|members?|accounts?|people|persons?)")
_MAKES_TOKENS = re.compile(
    r"(?:create|make|issue|generate|mint)_(?:access_|auth_|jwt_)?token|token_for"
)
_TOKEN_COLUMNS = ("token", "api_token", "auth_token", "access_token", "api_key")
_SQL_NAME = r'(?:"?\w+"?\.)?"?(\w+)'
_CREATES = re.compile(rf"\bcreate\s+table\s+(?:if\s+not\s+exists\s+)?{_SQL_NAME}([^;]*)", re.I)
_REFERS = re.compile(rf"\breferences\s+{_SQL_NAME}", re.I)
_DJANGO_MODEL = re.compile(r"\bmodels\.|Abstract\w*User")
_DJANGO_USER = "auth_user"
_WORD_STARTS = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])")


@dataclass
class Cast:
    tables: dict[str, str] = field(default_factory=dict)
    """Each table, with its model's name in lower case, or else its own."""
    words: dict[str, set[str]] = field(default_factory=dict)
    """Each table's columns, among other words."""
    references: Counter[str] = field(default_factory=Counter)
    """The foreign keys to each table or model."""
    user_model: str | None = None
    flask_login: bool = False
    makers: list[tuple[str, str, list[str]]] = field(default_factory=list)
    """Each function that makes a token: its module, its name and the parameters that it needs."""

    def read_sql(self, sql: str) -> None:
        for name, body in _CREATES.findall(sql):
            self.tables.setdefault(name.lower(), name.lower())
            self.words.setdefault(name.lower(), set(re.findall(r"\w+", body)))
        self.references.update(map(str.lower, _REFERS.findall(sql)))

    def read(self, tree: ast.Module, module: str) -> None:
        self.user_model = (
            string(dict(assignments(tree.body)).get("AUTH_USER_MODEL")) or self.user_model
        )
        for node in tree.body:
            self.flask_login |= isinstance(node, ast.ImportFrom) and node.module == "flask_login"
            if isinstance(node, ast.ClassDef):
                self._model(node, module)
            elif isinstance(node, ast.FunctionDef) and _MAKES_TOKENS.fullmatch(node.name):
                needed = node.args.args[: len(node.args.args) - len(node.args.defaults)]
                self.makers.append((module, node.name, [each.arg for each in needed]))

    def _model(self, node: ast.ClassDef, module: str) -> None:
        parts = list(ast.walk(node))
        assigned = dict(assignments(parts))
        for call in (part for part in parts if isinstance(part, ast.Call)):
            targets = [each.value for each in call.keywords if each.arg in ("foreign_key", "to")]
            if last_name(call.func) in ("ForeignKey", "OneToOneField"):
                targets += call.args[:1]
            for target in targets:  # One of "orgs.id", "shop.Org", Org and Org.id.
                if isinstance(target, ast.Attribute) and target.attr.islower():
                    target = target.value
                names = (string(target) or last_name(target)).split(".")
                self.references[(names[-1] if names[-1].istitle() else names[-2:][0]).lower()] += 1
        name = node.name.lower()
        table = string(assigned.get("__tablename__")) or string(assigned.get("db_table"))
        if not table and any(each.arg == "table" for each in node.keywords):
            table = name
        if not table and "db.Model" in map(ast.unparse, node.bases):  # Flask-SQLAlchemy names it.
            table = _WORD_STARTS.sub("_", node.name).lower()
        package, models, _ = f"{module}.".rpartition(".models.")
        is_concrete = models and node.bases and "abstract" not in assigned
        if not table and is_concrete and _DJANGO_MODEL.search(ast.unparse(node)):
            table = f"{package.rpartition('.')[2]}_{name}"
        if table:
            self.tables[table], self.words[table] = name, set(assigned)

    def _likeliest(self, names: re.Pattern[str], but: str | None = None) -> str | None:
        fitting = [t for t, name in self.tables.items() if names.fullmatch(name) and t != but]
        return max(fitting, key=lambda t: ("user" in t, self._weight(t)), default=None)

    def _weight(self, table: str) -> int:
        return sum(self.references[name] for name in {table, self.tables.get(table, "")})

    def proposal(self, *, django: bool) -> tuple[str, list[str]] | None:
        """The text of exercise.py, and a sentence for each choice. None if no table has users."""
        if django:
            model = re.escape((self.user_model or "").rpartition(".")[2].lower())
            actors: str | None = self._likeliest(re.compile(model)) or _DJANGO_USER
        else:
            actors = self._likeliest(_ACTOR)
        if not actors:
            return None
        tenants = self._likeliest(_TENANT, but=actors)
        owned = self._weight(actors) + self.references["auth_user_model"]
        owned += self.references["user"] if actors == _DJANGO_USER else 0
        reasons = [f"Its users seem to be in {actors}."]
        if tenants and self._weight(tenants):
            reasons.append(f"Its tenants seem to be in {tenants}, which other tables refer to.")
        elif tenants := actors if owned else None:
            reasons.append("Other rows belong to users, so each user is taken to be a tenant.")
        imports, sign_in, reason = self._sign_in(actors, django=django)
        lines = [f"tenants={json.dumps(tenants)},"] if tenants else []
        lines += [f"actors={json.dumps(actors)},", *([sign_in] if sign_in else [])]
        body = "".join(f"    {line}\n" for line in lines)
        return f"{imports}\nexercise = hermetic.Exercise(\n{body})\n", [*reasons, reason]

    def _sign_in(self, actors: str, *, django: bool) -> tuple[str, str, str]:
        def bearing(token: str) -> str:
            return f'sign_in=lambda user: {{"Authorization": f"Bearer {{{token}}}"}},'

        imports = "import hermetic\n"
        if django or self.flask_login:
            whose = "Django" if django else "Flask-Login"
            return imports, "", f"They sign in with {whose}'s session, unless you add `sign_in`."
        for module, name, needed in self.makers:
            rest = [each for each in needed[1:] if re.search("expire|delta|lifetime", each)]
            if needed and rest == needed[1:]:
                whole = {"user": "user", "data": "dict(sub=str(user.id))"}
                given = [whole.get(needed[0], "user.id"), *["timedelta(days=1)"] * len(rest)]
                imports = "from datetime import timedelta\n\n" * bool(rest) + imports
                imports += f"from {module} import {name}\n"
                call = f"{name}({', '.join(given)})"
                return imports, bearing(call), f"They sign in with a token from {module}.{name}."
        for column in _TOKEN_COLUMNS:
            if column in self.words[actors]:
                return imports, bearing(f"user.{column}"), f"They sign in with their {column}."
        example = f"# {bearing('token_for(user.id)')}"
        return imports, example, "Found no way to sign in, so complete `sign_in` there."
