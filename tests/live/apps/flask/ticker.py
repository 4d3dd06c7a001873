import json
from queue import Queue
from time import sleep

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


app.add_url_rule("/queue", "queue", lambda: events(iter(handed.get, None)))
app.add_url_rule("/brief", "brief", lambda: events([{"id": 1}]))
app.add_url_rule("/crash", "crash", lambda: events(1 / n for n in [0]))
