from notes.accounts import open_account
from notes.jobs import purge_expired_tokens, retry_stalled_jobs


def test_expired_tokens_are_purged_at_night(acme, jobs, db, clock):
    clock.set("2030-01-08T02:45:00Z")
    jobs.drain(schedules=False)
    db.sql("UPDATE api_tokens SET created_at = now() - interval '90 days'")
    kept = open_account("Globex", "owner@globex.test")

    nights = [run.at.hour for run in jobs.tick("30m") if run.name == purge_expired_tokens.name]

    assert nights == [3]
    assert db.value("SELECT array_agg(user_id) FROM api_tokens") == [kept.user_id]


def test_a_job_with_no_worker_is_run_again(jobs, db):
    jobs.enqueue(purge_expired_tokens, timestamp=0)
    db.sql("UPDATE procrastinate_jobs SET status = 'doing'")

    ran = [run.name for run in jobs.tick("10m")]

    assert ran == [retry_stalled_jobs.name, purge_expired_tokens.name]
