"""An eval for a prompt file, and a test that the function which reads it sends it to the model."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from hermetic import layout
from hermetic.doubles.llm.endpoint import stand_in_keys
from hermetic.doubles.llm.handle import Llm
from hermetic.errors import HermeticError
from hermetic.scaffolds import bench as benches
from hermetic.scaffolds import drafts, source
from hermetic.scaffolds.bench import Bench
from hermetic.scaffolds.drafts import Draft
from hermetic.scaffolds.expecting import Expecting
from hermetic.scaffolds.source import Code, Module

_PROMPT = re.compile(r".*prompt.*\.(md|txt|j2|jinja2?)|.*\.prompt", re.I)
_SKIPPED = re.compile(r"\..*|node_modules")
_QUESTION, _ANSWERS = "What can you help me with?", ("A scripted answer.", "{}")
_LONGEST_PHRASE = 60


def scaffold(bench: Bench, name: str) -> list[Draft]:
    root = bench.sandbox.config.root
    files = [path.relative_to(root).as_posix() for path in layout.walk(root, _SKIPPED)]
    known = [each for each in files if _PROMPT.fullmatch(each) or each == name]
    chosen = [each for each in known if name in (Path(each).name, Path(each).stem)]
    found = []
    for path in chosen or drafts.choose("prompt", name, known):
        found.append(draft := Draft(path, f"prompt_{source.slug(Path(path).stem)}"))
        readers = (
            reader
            for file in files
            if file.endswith(".py") and not re.search(r"(^|/)(tests?[/_]|conftest)", file)
            for reader in _readers(root, root / file, Path(path))
        )
        if not any(_write(bench, draft, *reader) for reader in readers):
            cause = f"no function of one argument was found that sends {path} to a model"
            fix = f'write hermetic.Eval(run, prompt="{path}", cases=[...], scorers=[...]) in a test file'
            draft.findings.append(HermeticError("X_SCAFFOLD_UNREPEATABLE", cause, fix))
    return found


def _readers(root: Path, file: Path, prompt: Path) -> Iterator[tuple[str, str, bool]]:
    """The module, name and kind of each function that names the file, or a name which does."""
    with suppress(OSError, SyntaxError, ValueError):
        tree, naming = ast.parse(file.read_bytes()), set[str]()
        homes = [Path(each) for each in layout.import_paths(root) if file.is_relative_to(each)]
        home = max(homes, key=lambda each: len(each.parts))
        module = ".".join(file.relative_to(home).with_suffix("").parts).removesuffix(".__init__")
        for statement in tree.body if all(map(str.isidentifier, module.split("."))) else ():
            nodes = list(ast.walk(statement))
            texts = {Path(str(n.value)).name for n in nodes if isinstance(n, ast.Constant)}
            used = {n.id for n in nodes if isinstance(n, ast.Name)}
            if not (texts & {prompt.name, prompt.stem} or used & naming):
                continue
            if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
                naming.add(statement.name)
                if len(statement.args.args) - len(statement.args.defaults) == 1:
                    yield module, statement.name, isinstance(statement, ast.AsyncFunctionDef)
            else:
                stored = (n for n in nodes if isinstance(n, ast.Name))
                naming |= {n.id for n in stored if isinstance(n.ctx, ast.Store)}


def _write(bench: Bench, draft: Draft, home: str, function: str, is_async: bool) -> bool:
    """Whether the function was seen to send the prompt."""
    importing, asking = f"from {home} import {function}", source.call(function, _QUESTION)
    asking = source.call("asyncio.run", asking) if is_async else asking
    text = (bench.sandbox.config.root / draft.name).read_text("utf-8-sig", errors="replace")
    phrases = [each.strip()[:_LONGEST_PHRASE] for each in re.split(r"\{.*?\}+|[\r\n]", text)]
    for answer in _ANSWERS:
        lines = [source.call("llm.script", answer), f"answer = {asking}", ""]
        if not (names := _run(bench, ["import asyncio", importing, *lines])):
            continue
        asked = names["seen"][0]
        said = {f"messages[{n}].text": each.text for n, each in enumerate(asked.messages)}
        said = {"system": asked.system, **said}
        sent = [
            next(((p, at) for p in wanted for at in said if p and p in said[at]), None)
            for wanted in (sorted(phrases, key=len, reverse=True), [_QUESTION])
        ]
        if sent[0]:
            lines += [
                f"assert {source.text(p)} in llm.seen[0].{at}" for p, at in filter(None, sent)
            ]
            lines += Expecting({}, {}).equal("answer", names["answer"], names["answer"])
            _fill(draft, Module(f"The prompt {draft.name}", {function: importing}), function, lines)
            return True
    return False


def _run(bench: Bench, lines: list[str]) -> dict[str, Any] | None:
    with stand_in_keys(), bench.trial() as names:
        llm = names["llm"] = Llm(bench.sandbox.gate)
        try:
            benches.run(lines, names)
        except Exception:
            return None
        return names | {"seen": llm.seen} if llm.seen else None


def _fill(draft: Draft, module: Module, function: str, lines: list[str]) -> None:
    module.test("it_reaches_the_model", lines)
    module.add("def answers(run):\n    return float(bool(run.output))")
    case = source.call("hermetic.Case", "an opening question", _QUESTION)
    terms = {"prompt": draft.name, "cases": [case], "scorers": [Code("answers")]}
    module.add(f"test_its_answers = {source.call('hermetic.Eval', Code(function), **terms)}")
    draft.text, draft.tests = str(module), [*module.tests, "test_its_answers"]
    draft.notes.append(
        "its eval was not run, as that needs a real model: add cases and scorers, then "
        "HERMETIC_EVAL=record hermetic test eval"
    )
