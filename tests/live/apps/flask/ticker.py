import json
import os
from queue import Queue
from time import sleep

import redis
from flask import Flask, Response

app = Flask(__name__)
rows, ended, handed = [], [], Queue()


def events(source):
    def stream():
        try:
            for message in source:
                yield f"data: {json.dumps(message)}\n\n"
        finally:
            ended.append(source)

    return Response(stream(), mimetype="text/event-stream")


@app.get("/poll")
def poll():
    def lists():
        while True:
            yield rows
            sleep(3)

    return events(lists())


@app.get("/news")
def news():
    def heard():
        with redis.from_url(os.environ["REDIS_URL"]) as client, client.pubsub() as listener:
            listener.subscribe("news")
            while True:
                if message := listener.get_message(True, timeout=0.1):
                    yield json.loads(message["data"])

    return events(heard())


app.add_url_rule("/queue", "queue", lambda: events(iter(handed.get, None)))
app.add_url_rule("/brief", "brief", lambda: events([{"id": 1}]))
app.add_url_rule("/crash", "crash", lambda: events(1 / n for n in [0]))
