from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_GET, require_POST

from shop.checkout import CheckoutError, place_order
from shop.models import Delivery, Order, Product, Store
from shop.stock import events


class OrderForm(forms.Form):
    email = forms.EmailField(max_length=254)
    delivery = forms.ModelChoiceField(Delivery.objects.all())


@require_GET
def stores(request: HttpRequest) -> HttpResponse:
    return render(request, "shop/stores.html", {"stores": Store.objects.order_by("slug")[:50]})


@require_GET
def catalogue(request: HttpRequest, store: str) -> HttpResponse:
    return _catalogue(request, get_object_or_404(Store, slug=store))


@require_GET
def stock(request: HttpRequest, store: str) -> StreamingHttpResponse:
    found = get_object_or_404(Store, slug=store)
    headers = {"Content-Type": "text/event-stream", "Cache-Control": "no-cache"}
    return StreamingHttpResponse(events(found), headers=headers)


@require_POST
def buy(request: HttpRequest, store: str, product_id: int) -> HttpResponse:
    product = get_object_or_404(Product, pk=product_id, store__slug=store)
    form = OrderForm(request.POST)
    if not form.is_valid():
        return _catalogue(request, product.store, "Give an address and a delivery.", status=400)
    try:
        placed = place_order(product.pk, **form.cleaned_data)
    except CheckoutError as error:
        return _catalogue(request, product.store, str(error), status=409)
    return redirect("order", store, placed.reference)


@require_GET
def order(request: HttpRequest, store: str, reference: UUID) -> HttpResponse:
    orders = Order.objects.select_related("product__store")
    found = get_object_or_404(orders, reference=reference, product__store__slug=store)
    return render(request, "shop/order.html", {"order": found, "store": found.product.store})


def _catalogue(
    request: HttpRequest, store: Store, problem: str = "", status: int = 200
) -> HttpResponse:
    context = {
        "store": store,
        "problem": problem,
        "products": store.products.order_by("name"),
        "deliveries": Delivery.objects.order_by("cents"),
    }
    return render(request, "shop/catalogue.html", context, status=status)
