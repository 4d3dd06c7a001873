"""With FAULTS set, it has one of each fault that the gate's steps look for."""

import os
from pathlib import Path

from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import Group
from django.http import Http404, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import render_to_string
from django.urls import path
from django.views.generic import RedirectView

FAULTS = bool(os.environ.get("FAULTS"))


def home(request):
    page = render(request, "shop/home.html", {"products": Group.objects.all(), "faults": FAULTS})
    render_to_string("shop/row.html", {"product": "as if for a mail"})
    return page


def product(request, pk):
    for _ in range(4 if FAULTS else 1):
        found = get_object_or_404(Group, pk=pk)
    return render(request, "shop/product.html", {"product": found, "faults": FAULTS})


@login_required
def account(request):
    return render(request, "account.html")


def terms(request):
    if request.META["QUERY_STRING"] == "lang=de&v=2":  # Only the sitemap has this.
        with Path("surveys").open("a") as file:
            file.write(".")
    title = "" if FAULTS and request.GET else "<title>Terms</title>"
    return HttpResponse(f'<!doctype html>{title}<meta name="description" content="Our terms">')


def offer(request, code):
    raise Http404


def broken(request, name):
    return render(request, f"shop/{name}.html", {"number": 1 / len(name.removeprefix("view"))})


def sitemap(request):
    places = ["/", "/terms?lang=de&amp;v=2", *["/gone"] * FAULTS]
    urls = "".join(f"<url><loc> https://www.shop.test{each} </loc></url>" for each in places)
    return HttpResponse(f"<urlset>{urls}</urlset>", "application/xml")


def fixed(body, kind="text/html", **headers):
    return lambda request: HttpResponse(body, kind, headers=headers)


INDEX = "<sitemapindex><sitemap><loc>https://shop.test/old.xml</loc></sitemap></sitemapindex>"
ROBOTS = "User-agent: *\nDisallow: /dra*\nSitemap: https://shop.test/index.xml"
urlpatterns = [
    path("", home, name="home"),
    path("products/<int:pk>", product, name="product"),
    path("account", account),
    path("terms", terms),
    path("old", RedirectView.as_view(url="/terms", http_method_names=["get"])),
    path("export", lambda request: JsonResponse("x" * (3000 if FAULTS else 3), safe=False)),
    path("broken/<name>", broken),
    path("draft", fixed("<html>")),
    path("hidden", fixed("<html>", **{"X-Robots-Tag": "noindex"})),
    path("fragment", fixed("<li>Größe".encode("latin-1"), "text/html; charset=latin-1")),
    path("heavy.js", fixed(";" * 400, "text/javascript")),
    path("robots.txt", fixed(ROBOTS, "text/plain")),
    path("index.xml", fixed(INDEX, "application/xml")),
    path("old.xml", lambda request: redirect("/pages.xml")),
    path("pages.xml", sitemap),
    *[path("offers/<code>", offer)] * FAULTS,
]
