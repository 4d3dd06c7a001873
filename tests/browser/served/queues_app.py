"""A WSGI app that enqueues on each library, with brokers that are not there."""

import os
import pickle
import time
from contextlib import suppress

import dramatiq
import procrastinate
import redis
import rq
from celery import Celery, chord
from dbos import DBOS
from dramatiq.brokers.redis import RedisBroker
from flask import Flask, Response, jsonify, request

celery = Celery("shop", broker="amqp://broker.example.com", backend="redis://cache.example.com")
dramatiq.set_broker(RedisBroker(host="cache.example.com"))
rows = procrastinate.App(
    connector=procrastinate.PsycopgConnector(conninfo=os.environ["DATABASE_URL"])
).open()
DBOS(config={"name": "shop", "system_database_url": "postgresql://db.example.com/dbos"})
app = Flask(__name__)


def where(number):
    return [number, os.getpid()]


@celery.task
def on_celery(number):
    return where(number)


@dramatiq.actor
def on_dramatiq(number):
    where(number)


@rows.task
def on_procrastinate(number):
    return where(number)


@DBOS.workflow()
def on_dbos(number):
    return where(number)


DBOS.launch()
line = DBOS.register_queue("line", polling_interval_sec=0.01)


def on_rq(number):
    return rq.Queue("mails", redis.Redis("cache.example.com", db=2), serializer=pickle).enqueue(
        where, number
    )


WAYS = {
    "celery": lambda: on_celery.delay(7).id,
    "chord": lambda: chord([on_celery.s(1), on_celery.s(2)])(on_celery.s()).id,
    "revoked": lambda: on_celery.delay(7).revoke(),
    "dramatiq": lambda: on_dramatiq.send(7).message_id,
    "procrastinate": lambda: on_procrastinate.defer(number=7),
    "dbos": lambda: DBOS.start_workflow(on_dbos, 7).workflow_id,
    "dbos-queue": lambda: line.enqueue(on_dbos, 7).workflow_id,
    "rq": lambda: on_rq(7).id,
}


@app.get("/enqueue/<way>")
def enqueue(way):
    return jsonify(WAYS[way]())


@app.get("/work")
def work():
    """As an app does that runs its workers in its own process."""
    rows.run_worker(wait=False, install_signal_handlers=False, listen_notify=False)
    time.sleep(0.1)  # Rounds of DBOS's poll.
    return []


@app.get("/dbos")
def run_dbos():
    return line.enqueue(on_dbos, 7).get_result(polling_interval_sec=0.01)


@app.get("/result/<task>")
def result(task):
    found = celery.AsyncResult(task)
    return [found.state, found.result]


@app.post("/echo/<path:name>")
def echo(name):
    return [name, request.args["q"], request.get_data(as_text=True), dict(request.cookies)]


@app.get("/events")
def events():
    def lines():
        with suppress(GeneratorExit):
            while True:
                yield "data: tick\n\n"
                time.sleep(0.01)
        print("stream closed")

    return Response(lines(), mimetype="text/event-stream")


@app.get("/boom")
def boom():
    raise ValueError("planted")
