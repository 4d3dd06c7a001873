import re
from pathlib import Path

SUITE = """
    import little_queue as little
    from hermetic.conformance import queues

    @little.task()
    def probe(action, value=None):
        return queues.perform(action, value)

    @little.task(redelivered=False)
    def fragile(action, value=None):
        return queues.perform(action, value)

    def subject(task=probe):
        delay = lambda seconds, action: task.send(action, delay=seconds)
        return queues.Subject(task, delay, redelivers=task.redelivered, keywords=False)

    def broken(owner, name, replace):
        def supply(monkeypatch):
            original = getattr(owner, name)
            monkeypatch.setattr(owner, name, lambda *args: replace(original, *args))
            return subject()
        return supply

    def peek(claim, adapter, allowed):
        before = list(little.WAITING)
        found = claim(adapter, allowed)
        if found and not hasattr(adapter, "peeked"):
            adapter.peeked, little.WAITING[:] = True, before
        return found

    def peeking(monkeypatch, jobs):
        yield broken(little.Adapter, "claim", peek)(monkeypatch)
        for adapter in jobs._queues.adapters:
            vars(adapter).pop("peeked", None)

    def early(claim, adapter, allowed):
        little.WAITING[:] = [(little.replace(job, due=None), n) for job, n in little.WAITING]
        return claim(adapter, allowed)

    def by_reference(enqueue, adapter, task, args, kwargs):
        job_id = enqueue(adapter, task, args, kwargs)
        little.WAITING[-1] = (little.replace(little.WAITING[-1][0], args=args), 0)
        return job_id

    def settling(run, claim):
        try:
            return run(claim)
        finally:
            claim.settled = True

    def undying(run, claim):
        result = run(claim)
        if result.outcome == "failed" and not claim.attempt:
            little.WAITING.append((claim.job, 1))
        return result

    def forgetful(recover, claim, death):
        claim.settled = False
        return recover(claim, death)

    TestSound = queues.suite.against(sound=subject, fragile=lambda: subject(fragile))
    TestBroken = queues.suite.against(
        peeking=peeking,
        heedless=broken(little.Adapter, "claim", lambda claim, adapter, _: claim(adapter, None)),
        early=broken(little.Adapter, "claim", early),
        by_reference=broken(little.Adapter, "enqueue", by_reference),
        undying=broken(little.Claim, "run", undying),
        settling=broken(little.Claim, "run", settling),
        forgetful=broken(little.Claim, "recover", forgetful),
        deaf=broken(little.Adapter, "cancel", lambda *_: None),
        unsaved=broken(little.Adapter, "save", lambda *_: None),
        boasting=broken(little.Claim, "lapse", lambda *_: True),
        secretive=broken(little.Claim, "lapse", lambda _, claim: not claim.duplicate()),
    )

    def for_ever(held):
        return lambda key, value: held.setdefault(key, value) == value and probe.send("echo", value)

    TestKeys = queues.keyed.against(
        keyless=lambda: lambda key, value: probe.send("echo", value), clinging=lambda: for_ever({})
    )
"""
CAUGHT = {
    ("peeking", "a_job_is_claimed_once"),
    ("heedless", "only_an_allowed_job_is_claimed"),
    ("early", "a_delay_follows_the_clock"),
    ("by_reference", "arguments_are_serialized"),
    ("undying", "a_failed_job_stays_failed"),
    ("settling", "a_worker_that_dies_in_the_job_settles_nothing"),
    ("settling", "a_worker_that_dies_before_it_acknowledges"),
    ("forgetful", "a_settled_job_is_not_recovered"),
    ("boasting", "a_lapsed_lease_gives_the_job_to_one_more_worker"),
    ("secretive", "a_lapsed_lease_gives_the_job_to_one_more_worker"),
    ("keyless", "a_key_is_held_while_its_job_waits"),
    ("clinging", "a_key_is_held_while_its_job_waits"),
    ("deaf", "a_cancelled_job_does_not_run"),
    ("unsaved", "the_queue_follows_a_checkpoint"),
}


def test_a_sound_adapter_passes_and_each_broken_one_fails(project):
    project.configure('[tool.hermetic]\njobs = "little_queue:Adapter"')
    project.write("little_queue.py", Path(__file__).with_name("little_queue.py").read_text())
    project.write("test_it.py", SUITE)
    output = project.pytest("--tb=line", "-rfEp").stdout
    assert len(re.findall(r"^PASSED \S+TestSound", output, re.M)) == 26, output
    assert set(re.findall(r"^FAILED \S+::(\w+)::test_(\w+)", output, re.M)) >= CAUGHT, output
