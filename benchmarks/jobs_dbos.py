"""DBOS: a drained workflow against its own queue worker, a three-day workflow, and a crash proof."""

from workload import figures, report

SUITE = """
from dbos import DBOS
from timing import measure

DBOS(config={"name": "bench"})
one, two, three, four = (DBOS.step(name=name)(lambda: None) for name in "1234")

@DBOS.workflow()
def nothing(): pass

@DBOS.workflow()
def three_days():
    for step in (one, two, three):
        step()
        DBOS.sleep(86_400)

@DBOS.workflow()
def five_boundaries():
    one()
    two()
    three()
    four()

DBOS.launch()
DBOS.register_queue("q")

def enqueue():
    return DBOS.enqueue_workflow("q", nothing)

def test_own_worker():
    measure("a round trip through DBOS's queue worker", lambda: enqueue().get_result(), 3)

def test_ours(jobs):
    measure("enqueue and drain", lambda: (enqueue(), jobs.drain().result), 20)
    measure("a three-day workflow", lambda: (jobs.run(three_days), jobs.tick("3d").result), 7)
    measure("a five-boundary crash proof", lambda: jobs.crash_proof(five_boundaries), 3)
"""


def main():
    for name, ms in figures(SUITE, sql="").items():
        report(f"DBOS: {name}", ms, "ms")
