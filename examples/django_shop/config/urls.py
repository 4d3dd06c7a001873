from django.urls import path

from shop import views

urlpatterns = [
    path("<slug:store>/", views.catalogue, name="catalogue"),
    path("<slug:store>/products/<int:product_id>/buy/", views.buy, name="buy"),
    path("<slug:store>/orders/<uuid:reference>/", views.order, name="order"),
]
