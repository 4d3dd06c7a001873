import pytest

APP = """
from flask import Flask, abort, redirect, render_template_string, request

app = Flask(__name__)
PAGE = '<!doctype html><html lang="en"><title>A page</title><body style="background: {{ c }}">'

@app.get("/notes/<int:note_id>")
def note(note_id):
    import os, psycopg
    with psycopg.connect(os.environ["DATABASE_URL"]) as connection:
        query = "select 1 from notes where id = %s and user_id::text = %s"
        who = request.headers.get("X-User", "")
        if not connection.execute(query, [note_id, who]).fetchone() or request.cookies["u"] != who:
            abort(404)
    return render_template_string(PAGE, c="#0000ff")

@app.get("/old")
def old():
    return redirect("/new")

@app.get("/new")
def new():
    return render_template_string(PAGE, c="#ff00ff")

@app.get("/broken")
def broken():
    raise LookupError("no such shelf")
"""
CART_SCRIPT = """
for (const cart of document.querySelectorAll(".cart")) {
  const show = (text) => (cart.querySelector("output").textContent = text);
  const load = async (method) => {
    try {
      const answer = await fetch("/cart?fresh=1", { method });
      const said = answer.ok ? (await answer.json()).items + " items" : "Sorry";
      setTimeout(show, 300, said);
    } catch {
      show("Offline");
    }
  };
  cart.querySelector("button").onclick = () => load("DELETE");
  load("GET");
}
"""
CART_STATES = """
version = 1
themes = ["light"]

[[states]]
slug = "full"
context.owner = "<Ann>"
stubs = [{ request = "GET /cart", json = { items = 3 } }]

[[states]]
slug = "loading"
stubs = [{ request = "GET /cart", pending = true }]

[[states]]
slug = "offline"
stubs = [{ request = "GET /cart", offline = true }]

[[states]]
slug = "refused"
stubs = [{ request = "GET /cart", html = "", status = 500 }]
"""


@pytest.fixture
def component(project):
    """A Flask app with a cart among its components, and the function that adds another."""

    def component(name, html, more="", slug="plain"):
        project.write(f"templates/parts/{name}.html", html)
        states = f'version = 1\n[[states]]\nslug = "{slug}"\n{more}'
        project.write(f"templates/parts/{name}.states.toml", states)

    project.write("app.py", APP)
    project.write("assets/cart.js", CART_SCRIPT)
    project.write(
        "static/app.css", "@media (prefers-color-scheme: dark) { html { background: #000 } }"
    )
    component(
        "cart", '<p class="cart">{{ owner }} <output>Loading</output> <button>Empty</button></p>'
    )
    project.write("templates/parts/cart.states.toml", CART_STATES)
    return component
