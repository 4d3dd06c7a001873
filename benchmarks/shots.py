"""Forty component pictures, by the whole `hermetic shot --all` on a Django app with a database."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from workload import median, report, rounds

from hermetic.children import Outside

COMPONENTS, STATES, RUNS = 5, 4, rounds(3)
FILES = {
    "pyproject.toml": """
[tool.pytest.ini_options]
DJANGO_SETTINGS_MODULE = "settings"

[tool.hermetic]
app = "wsgi:app"

[tool.hermetic.database]
migrate = "django"

[tool.hermetic.components]
folders = ["templates"]
styles = ["assets/app.css"]
scripts = ["assets/app.js"]
""",
    "settings.py": """
SECRET_KEY, ROOT_URLCONF = "a", "urls"
INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes"]
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "app"}}
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "DIRS": ["templates"]}]
""",
    "urls.py": "urlpatterns = []",
    "wsgi.py": "from django.core.wsgi import get_wsgi_application\napp = get_wsgi_application()",
    "assets/app.css": """
:root { color-scheme: light dark; font-family: sans-serif }
article { padding: 1rem; border: 1px solid gray; border-radius: 8px }
""",
    "assets/app.js": """
fetch("/stock").then((r) => r.json()).then((r) => (document.querySelector("output").value = r.left));
""",
}
CARD = "<article><h2>{{ name }}</h2><p><output></output> left</p><button>Buy</button></article>"
STATE = """
[[states]]
slug = "s{0}"
context.name = "Teapot {0}"
stubs = [{{ request = "GET /stock", json.left = {0} }}]
"""


def shoot(root):
    def cpu():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    command = [sys.executable, "-m", "hermetic", "shot", "--all", "--json"]
    began, used = time.perf_counter(), cpu()
    output = subprocess.check_output(command, cwd=root, env=Outside(os.environ))
    assert json.loads(output)["data"]["taken"] == COMPONENTS * STATES * 2
    return time.perf_counter() - began, cpu() - used


def main():
    with tempfile.TemporaryDirectory() as folder:
        files = dict(FILES)
        for n in range(COMPONENTS):
            states = "".join(STATE.format(n * STATES + each) for each in range(STATES))
            files[f"templates/card{n}.html"] = CARD
            files[f"templates/card{n}.states.toml"] = f"version = 1\n{states}"
        for name, content in files.items():
            (path := Path(folder, name)).parent.mkdir(exist_ok=True)
            path.write_text(content)
        shoot(folder)  # It migrates.
        seconds, cpu = zip(*(shoot(folder) for _ in range(RUNS)), strict=True)
        report("forty component pictures, the whole command", median(seconds), "s", "at most 10")
        report("  CPU time of the processes that it waited for", median(cpu), "s")
