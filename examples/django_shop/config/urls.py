from django.contrib.auth.views import LoginView
from django.urls import path

from shop import views

urlpatterns = [
    path("", views.stores, name="stores"),
    path("accounts/sign-in/", LoginView.as_view(), name="sign-in"),
    path("<slug:store>/", views.catalogue, name="catalogue"),
    path("<slug:store>/stock/", views.stock, name="stock"),
    path("<slug:store>/products/<int:product_id>/buy/", views.buy, name="buy"),
    path("<slug:store>/orders/<uuid:reference>/", views.order, name="order"),
]
