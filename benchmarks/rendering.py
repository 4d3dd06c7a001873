"""A page's title, elements and text through `render`, beside Django's Client and BeautifulSoup."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from workload import report

from hermetic.children import Outside

# They take turns, on the same app and under the same sandbox. Django's Client records templates and
# contexts only in its test environment, which is left out, to its advantage.
RACE = """
import json, statistics, time
from bs4 import BeautifulSoup
from django.conf import settings

PAGE = '''<!doctype html><html lang="en"><head><title>Orders</title></head><body><table>
{% for row in rows %}<tr class="order"><td><a href="/orders/{{ row }}">Order {{ row }}</a></td>
<td><span class="state">paid</span></td></tr>{% endfor %}</table></body></html>'''
LOADERS = [("django.template.loaders.locmem.Loader", {"page.html": PAGE})]
ENGINE = {"BACKEND": "django.template.backends.django.DjangoTemplates"}
ENGINE["OPTIONS"] = {"loaders": [("django.template.loaders.cached.Loader", LOADERS)]}
settings.configure(
    ROOT_URLCONF=__name__, ALLOWED_HOSTS=["testserver"], SECRET_KEY="a", TEMPLATES=[ENGINE]
)
from django import shortcuts
from django.core.wsgi import get_wsgi_application
from django.test import Client
from django.urls import path

app = get_wsgi_application()

def view(request, rows):
    return shortcuts.render(request, "page.html", {"rows": list(map(str, range(rows)))})

urlpatterns = [path("<int:rows>", view)]

def test_race(render):
    client = Client()

    def ours(url):
        page = render(url)
        return page.meta.title, len(page.all("tr.order a")), "Order 4 paid" in page.text

    def soup(parser):
        def theirs(url):
            page = BeautifulSoup(client.get(url).content.decode(), parser)
            text = page.get_text(" ", strip=True)
            return page.title.text, len(page.select("tr.order a")), "Order 4 paid" in text
        return theirs

    figures = {}
    for rows, turns in ((5, 200), (1000, 9)):
        times = {read: [] for read in (ours, soup("html.parser"), soup("lxml"))}
        for _ in range(turns):
            for read, taken in times.items():
                began = time.process_time()
                assert read(f"/{rows}") == ("Orders", rows, True)
                taken.append((time.process_time() - began) * 1e3)
        figures[rows] = [statistics.median(taken) for taken in times.values()]
    open("figures.json", "w").write(json.dumps(figures))
"""


def main():
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "pyproject.toml").write_text(
            '[tool.hermetic]\napp = "test_race:app"\ndeadline = 0\n'
        )
        (root / "test_race.py").write_text(RACE)
        command = [sys.executable, "-m", "pytest", "-q", "-p", "hermetic"]
        variables = Outside(os.environ, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
        subprocess.run(command, cwd=root, env=variables, check=True, stdout=subprocess.DEVNULL)
        for rows, (ours, *theirs) in json.loads((root / "figures.json").read_text()).items():
            report(f"a page of {rows} rows through render", ours, "ms")
            for parser, taken in zip(("html.parser", "lxml"), theirs, strict=True):
                report(
                    f"  Client and BeautifulSoup on {parser} over ours",
                    taken / ours,
                    "x",
                    "at least 2",
                )
