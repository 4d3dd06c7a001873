import itertools

import flask_smorest
import marshmallow
from flask import Flask, Response, request, session
from flask.views import MethodView

closed = []
notes = flask_smorest.Blueprint("notes", __name__, url_prefix="/notes")


class Note(marshmallow.Schema):
    id = marshmallow.fields.Int(dump_only=True)
    title = marshmallow.fields.Str(required=True, allow_none=True)


@notes.route("/<int:number>")
class Notes(MethodView):
    @notes.arguments(Note)
    @notes.response(200, Note)
    def put(self, note, number):
        return note | {"id": number}


def create_app():
    app = Flask(__name__)
    app.config.update(SECRET_KEY="not a secret", TRUSTED_HOSTS=["shop.test"])
    app.config.update(API_TITLE="Shop", API_VERSION="1", OPENAPI_VERSION="3.0.3")
    flask_smorest.Api(app).register_blueprint(notes)

    @app.post("/count/<any(up, down):way>")
    def count(way):
        session["count"] = session.get("count", 0) + 10 // int(request.form["by"])
        return {"count": session["count"], "unit": request.args.get("unit")}

    @app.get("/events")
    def events():
        response = Response(map(str, itertools.count()), mimetype="text/event-stream")
        response.call_on_close(lambda: closed.append(True))
        return response

    return app


def bare(environ, start):
    start("200 OK", [])(environ["PATH_INFO"].encode("latin-1"))
    return [b"?", environ["QUERY_STRING"].encode(), b" ", environ["wsgi.input"].read()]
