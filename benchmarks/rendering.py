"""A page's title, elements and text through `render`, beside Django's Client and BeautifulSoup."""

from workload import figures, report

# They take turns, on the same app and under the same sandbox. Django's Client records templates and
# contexts only in its test environment, which is left out, to its advantage.
RACE = """
from functools import partial
import timing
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

def test_it(render):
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

    def check(read):
        assert read(f"/{rows}") == ("Orders", rows, True)

    for rows, turns in ((5, 200), (1000, 9)):
        checks = [partial(check, read) for read in (ours, soup("html.parser"), soup("lxml"))]
        timing.record(rows, timing.race(checks, turns, time.process_time))
"""


def main():
    for rows, (ours, *theirs) in figures(RACE, '[tool.hermetic]\napp = "test_it:app"\n').items():
        report(f"a page of {rows} rows through render", ours, "ms")
        for parser, taken in zip(("html.parser", "lxml"), theirs, strict=True):
            name = f"  Client and BeautifulSoup on {parser} over ours"
            report(name, taken / ours, "x", "at least 2")
