"""A real, committing Postgres for every test. Public names load on first use.

PYTEST_DONT_REWRITE: workers import this package before pytest starts, which pytest would warn of.
"""

TYPE_CHECKING = False  # Child processes import this package at start-up; `typing` is slow to load.
if TYPE_CHECKING:
    from hermetic.api.assertions import assert_denied, assert_idempotent
    from hermetic.api.client import Api, ApiResponse
    from hermetic.api.compatibility import assert_matches_openapi
    from hermetic.api.declaration import Exercise, Off, Override
    from hermetic.assertions.budgets import assert_within_budget
    from hermetic.assertions.coded import assert_error
    from hermetic.assertions.repeats import assert_deterministic
    from hermetic.assertions.rows import assert_row_equal
    from hermetic.assertions.schemas import assert_accepts, assert_rejects
    from hermetic.assertions.shared import SharedExamples
    from hermetic.assertions.tools import assert_mcp_tool
    from hermetic.browser.budget import Budget
    from hermetic.browser.deploy import Deploy
    from hermetic.browser.service_worker import wait_for_service_worker
    from hermetic.browser.signing import SignIn
    from hermetic.components.mounting import Mount, Mounted
    from hermetic.components.states import State
    from hermetic.database.changes import Change
    from hermetic.database.handle import Database
    from hermetic.database.rows import Row
    from hermetic.determinism.clock import Clock
    from hermetic.determinism.registries import watch_registry
    from hermetic.doubles.idp import Idp
    from hermetic.doubles.llm.handle import Llm
    from hermetic.doubles.mail import Mail
    from hermetic.doubles.passkey import Passkey
    from hermetic.doubles.push import Push
    from hermetic.errors import HermeticError
    from hermetic.evals.declaration import Case, Eval
    from hermetic.evals.runs import EvalRun
    from hermetic.evals.scorers import scorers
    from hermetic.factories.declared import Factory, lint_factories
    from hermetic.factories.graph import Graph
    from hermetic.factories.handle import Factories
    from hermetic.factories.seeds import Seed, seed
    from hermetic.integrations.middleware import QueryLoopASGI, QueryLoopWSGI
    from hermetic.integrations.routes.bare import auth_request
    from hermetic.jobs.adapter import Job
    from hermetic.jobs.handle import Jobs
    from hermetic.jobs.recovery import job_recovery
    from hermetic.jobs.runner import job_context
    from hermetic.jobs.trace import Trace
    from hermetic.jobs.verdicts import CrashProof
    from hermetic.live.handle import Subscribe
    from hermetic.live.reading import Patch
    from hermetic.live.subscription import Subscription
    from hermetic.loops.crossing import cross_tenant
    from hermetic.loops.expected import expected_query_loop
    from hermetic.loops.handle import Statements
    from hermetic.loops.scans import expected_seq_scan
    from hermetic.network.handle import Network
    from hermetic.network.messages import Request, Response

__all__ = [
    "Api",
    "ApiResponse",
    "Budget",
    "Case",
    "Change",
    "Clock",
    "CrashProof",
    "Database",
    "Deploy",
    "Eval",
    "EvalRun",
    "Exercise",
    "Factories",
    "Factory",
    "Graph",
    "HermeticError",
    "Idp",
    "Job",
    "Jobs",
    "Llm",
    "Mail",
    "Mount",
    "Mounted",
    "Network",
    "Off",
    "Override",
    "Passkey",
    "Patch",
    "Push",
    "QueryLoopASGI",
    "QueryLoopWSGI",
    "Request",
    "Response",
    "Row",
    "Seed",
    "SharedExamples",
    "SignIn",
    "State",
    "Statements",
    "Subscribe",
    "Subscription",
    "Trace",
    "assert_accepts",
    "assert_denied",
    "assert_deterministic",
    "assert_error",
    "assert_idempotent",
    "assert_matches_openapi",
    "assert_mcp_tool",
    "assert_rejects",
    "assert_row_equal",
    "assert_within_budget",
    "auth_request",
    "cross_tenant",
    "expected_query_loop",
    "expected_seq_scan",
    "job_context",
    "job_recovery",
    "lint_factories",
    "scorers",
    "seed",
    "wait_for_service_worker",
    "watch_registry",
]

_HOMES = {
    "Api": "hermetic.api.client",
    "ApiResponse": "hermetic.api.client",
    "Budget": "hermetic.browser.budget",
    "Case": "hermetic.evals.declaration",
    "Change": "hermetic.database.changes",
    "Clock": "hermetic.determinism.clock",
    "CrashProof": "hermetic.jobs.verdicts",
    "Database": "hermetic.database.handle",
    "Deploy": "hermetic.browser.deploy",
    "Eval": "hermetic.evals.declaration",
    "EvalRun": "hermetic.evals.runs",
    "Exercise": "hermetic.api.declaration",
    "Factories": "hermetic.factories.handle",
    "Factory": "hermetic.factories.declared",
    "Graph": "hermetic.factories.graph",
    "HermeticError": "hermetic.errors",
    "Idp": "hermetic.doubles.idp",
    "Job": "hermetic.jobs.adapter",
    "Jobs": "hermetic.jobs.handle",
    "Llm": "hermetic.doubles.llm.handle",
    "Mail": "hermetic.doubles.mail",
    "Mount": "hermetic.components.mounting",
    "Mounted": "hermetic.components.mounting",
    "Network": "hermetic.network.handle",
    "Off": "hermetic.api.declaration",
    "Override": "hermetic.api.declaration",
    "Passkey": "hermetic.doubles.passkey",
    "Patch": "hermetic.live.reading",
    "Push": "hermetic.doubles.push",
    "QueryLoopASGI": "hermetic.integrations.middleware",
    "QueryLoopWSGI": "hermetic.integrations.middleware",
    "Request": "hermetic.network.messages",
    "Response": "hermetic.network.messages",
    "Row": "hermetic.database.rows",
    "Seed": "hermetic.factories.seeds",
    "SharedExamples": "hermetic.assertions.shared",
    "SignIn": "hermetic.browser.signing",
    "State": "hermetic.components.states",
    "Statements": "hermetic.loops.handle",
    "Subscribe": "hermetic.live.handle",
    "Subscription": "hermetic.live.subscription",
    "Trace": "hermetic.jobs.trace",
    "assert_accepts": "hermetic.assertions.schemas",
    "assert_denied": "hermetic.api.assertions",
    "assert_deterministic": "hermetic.assertions.repeats",
    "assert_error": "hermetic.assertions.coded",
    "assert_idempotent": "hermetic.api.assertions",
    "assert_matches_openapi": "hermetic.api.compatibility",
    "assert_mcp_tool": "hermetic.assertions.tools",
    "assert_rejects": "hermetic.assertions.schemas",
    "assert_row_equal": "hermetic.assertions.rows",
    "assert_within_budget": "hermetic.assertions.budgets",
    "auth_request": "hermetic.integrations.routes.bare",
    "cross_tenant": "hermetic.loops.crossing",
    "expected_query_loop": "hermetic.loops.expected",
    "expected_seq_scan": "hermetic.loops.scans",
    "job_context": "hermetic.jobs.runner",
    "job_recovery": "hermetic.jobs.recovery",
    "lint_factories": "hermetic.factories.declared",
    "scorers": "hermetic.evals.scorers",
    "seed": "hermetic.factories.seeds",
    "wait_for_service_worker": "hermetic.browser.service_worker",
    "watch_registry": "hermetic.determinism.registries",
}


if not TYPE_CHECKING:  # A type checker that saw this would accept any misspelt name.

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'hermetic' has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
