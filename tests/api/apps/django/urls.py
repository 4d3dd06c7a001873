import json

from django import forms
from django.contrib import admin
from django.contrib.auth.decorators import login_required
from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage, default_storage
from django.db import connection
from django.http import JsonResponse
from django.urls import include, path, re_path
from django.views import generic, static
from django.views.decorators.http import require_POST
from ninja import NinjaAPI
from rest_framework import decorators, response, routers, serializers, viewsets
from shop.models import Note, Tag


def who(request):
    with connection.cursor() as cursor:
        cursor.execute("select pg_backend_pid(), current_setting('app.tenant', true)")
        pid, tenant = cursor.fetchone()
        if request.GET.get("tenant"):
            cursor.execute("set app.tenant = 'a'")
    posted = request.method == "POST"
    return JsonResponse(
        {"user": request.user.username, "pid": pid, "tenant": tenant, "post": posted}
    )


def crash(request, **_):
    sent = json.loads(request.body)
    return 1 / len(sent["items"])


vault = FileSystemStorage("vault")


class Upload(forms.Form):
    file = forms.FileField()
    count = forms.IntegerField(max_value=5, required=False)


@login_required
@require_POST
def upload(request):
    if request.user.username == "filer":
        for storage in (default_storage, vault):
            assert storage.size("kept.txt") == 4
            storage.delete("kept.txt")
            assert storage.save("new.txt", ContentFile("drawn")) == "new.txt"
    return JsonResponse({"valid": Upload(request.POST, request.FILES).is_valid()})


class Tags(serializers.ModelSerializer):
    class Meta:
        model, fields = Tag, ("id", "slug")


class Notes(serializers.ModelSerializer):
    more = Tags(many=True, required=False)
    by_slug = serializers.SlugRelatedField("slug", source="tag", queryset=Tag.objects.all())

    class Meta:
        model, fields = Note, "__all__"


class NoteViews(viewsets.ModelViewSet):
    queryset, serializer_class = Note.objects.all(), Notes


class Scan(serializers.Serializer):
    page = serializers.FileField()


class Scans(viewsets.GenericViewSet):
    serializer_class = Scan

    def create(self, request):
        return response.Response(Scan(data=request.data).is_valid())


@decorators.api_view(["GET"])
def count(request, tag_id):
    return response.Response(tag_id)


router = routers.DefaultRouter()
router.register("notes", NoteViews)
router.register("scans", Scans, basename="scan")
ninja = NinjaAPI()


@ninja.get("/double/{int:number}")
def double(request, number: int) -> int:
    return number * 2


urlpatterns = [
    path("admin/", admin.site.urls),
    path("accounts/", include("django.contrib.auth.urls")),
    re_path(r"^media/(?P<path>.*)$", static.serve),
    path("who", who),
    re_path(r"^(?:upload|send)$|^put$", upload),
    re_path(r"^crash/(?P<year>\d+)/([a-c]{2})\.txt$", crash),
    path("new", generic.CreateView.as_view(model=Note, fields="__all__", success_url="/who")),
    path("tags/<slug:slug>", generic.DetailView.as_view(model=Tag)),
    path("count/<int:tag_id>", count),
    path("rest/", include(router.urls)),
    path("ninja/", ninja.urls),
]
