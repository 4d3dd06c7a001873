import json
import os

import bcrypt
import cachelib
import cachetools
import limits.storage
from flask import Flask, flash, redirect, render_template_string, request
from flask_login import (
    LoginManager,
    UserMixin,
    current_user,
    login_required,
    login_user,
    logout_user,
)
from flask_sqlalchemy import SQLAlchemy
from flask_wtf import CSRFProtect, FlaskForm
from werkzeug.exceptions import HTTPException
from wtforms import IntegerField, PasswordField, SelectField, StringField
from wtforms.validators import AnyOf, DataRequired, Length, NumberRange

app = Flask(__name__)
app.config["SECRET_KEY"] = "only for this project"
app.config["SQLALCHEMY_DATABASE_URI"] = os.environ["DATABASE_URL"].replace(
    "postgresql://", "postgresql+psycopg://"
)
db = SQLAlchemy(app)
CSRFProtect(app)
lm = LoginManager(app)
lm.unauthorized_handler(lambda: redirect("/"))
lm.session_protection = "strong"


class Team(db.Model):
    id = db.Column(db.Integer, primary_key=True)
    name = db.Column(db.String(80), nullable=False)
    colours_json = db.Column(db.Text, nullable=False)


class User(UserMixin, db.Model):
    id = db.Column(db.Integer, primary_key=True)
    team_id = db.Column(db.ForeignKey("team.id"), nullable=False, index=True)
    email = db.Column(db.String(120), unique=True, nullable=False)
    password_hash = db.Column(db.String(256), nullable=False)
    is_admin = db.Column(db.Boolean, default=False, nullable=False)


class Card(db.Model):
    id = db.Column(db.Integer, primary_key=True)
    team_id = db.Column(db.ForeignKey("team.id"), nullable=False, index=True)
    title = db.Column(db.String(80), nullable=False)
    points = db.Column(db.Integer, nullable=False)


@lm.user_loader
def load(i):
    return db.session.get(User, int(i))


@app.errorhandler(Exception)
def oops(e):
    if isinstance(e, HTTPException):
        return e
    return "Sorry", 500


@app.errorhandler(TimeoutError)
def busy(e):
    return "Busy", 503


class Login(FlaskForm):
    email = StringField(validators=[DataRequired()])
    password = PasswordField(validators=[DataRequired()])


class CardForm(FlaskForm):
    title = StringField(validators=[DataRequired(), Length(min=3, max=80)])
    points = IntegerField(validators=[NumberRange(1, 13)])
    kind = SelectField(choices=[("bug", "Bug"), ("task", "Task")])


PAGE = "<form>{% for f in form %}{{ f }}{% for e in f.errors %}<b>{{e}}</b>{% endfor %}{% endfor %}</form>"


@app.get("/")
def index():
    return "hello"


@app.route("/login", methods=["GET", "POST"])
def login():
    form = Login()
    if form.validate_on_submit():
        u = User.query.filter_by(email=form.email.data).first()
        if u and bcrypt.checkpw(form.password.data.encode(), u.password_hash.encode()):
            login_user(u)
            return redirect("/cards")
        flash("bad")
    return render_template_string(PAGE, form=form)


@app.post("/logout")
@login_required
def logout():
    logout_user()
    return redirect("/")


@app.get("/cards")
@login_required
def cards():
    return ", ".join(c.title for c in Card.query.filter_by(team_id=current_user.team_id))


@app.route("/cards/new", methods=["GET", "POST"])
@login_required
def new():
    form = CardForm()
    if form.validate_on_submit():
        db.session.add(
            Card(team_id=current_user.team_id, title=form.title.data, points=form.points.data)
        )
        db.session.commit()
        return redirect("/cards")
    return render_template_string(PAGE, form=form)


@app.route("/cards/<int:card_id>/edit", methods=["POST"])
@login_required
def edit(card_id):
    card = db.get_or_404(Card, card_id)
    form = CardForm()
    if form.validate_on_submit():
        card.title = form.title.data
        db.session.commit()
        return redirect("/cards")
    return render_template_string(PAGE, form=form)


@app.post("/cards/<int:card_id>/delete")
@login_required
def delete(card_id):
    if not current_user.is_admin:
        flash("no")
        return redirect("/cards")
    db.session.delete(db.get_or_404(Card, card_id))
    db.session.commit()
    return redirect("/cards")


@app.get("/never/<int:card_id>")
@login_required
def never(card_id):
    if current_user.email != "boss@example.com":
        flash("no")
        return redirect("/")
    return db.get_or_404(Card, card_id).title


@app.get("/crash")
@login_required
def crash():
    return {}["x"]


@app.get("/vendor")
def vendor():
    raise TimeoutError


class Mute(Exception):
    def __str__(self):
        raise LookupError


@app.get("/mute")
def mute():
    raise Mute


@app.get("/echo")
def echo():
    raise ValueError(f"Who is {request.cookies['session']}?")


class Invite(FlaskForm):
    code = StringField("Code", [DataRequired(), AnyOf(["open sesame"], "Not that")])


@app.post("/join")
def join():
    return redirect("/") if Invite().validate_on_submit() else "Try again"


@app.get("/api/colours")
def colours():
    json.loads(db.session.scalar(db.select(Team.colours_json)))
    return "Who?", 401, {"WWW-Authenticate": 'Bearer realm="board"'}


seen, pages, throttle = (
    cachetools.LRUCache(9),
    cachelib.SimpleCache(),
    limits.storage.MemoryStorage(),
)


@app.get("/counts")
@app.get("/counts-again")
def counts():
    seen[len(seen)] = True
    return [len(seen), pages.inc("n"), throttle.incr("n", 60)]
