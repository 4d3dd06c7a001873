from django.contrib.auth import authenticate
from django.contrib.auth.decorators import login_required, permission_required, user_passes_test
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path
from django.views.decorators.http import require_GET, require_POST
from ninja import NinjaAPI, Schema
from pydantic import field_validator
from rest_framework import routers, serializers, viewsets

from wiki import forms
from wiki.models import Page, Seat, Section


def seat(request):
    return Seat.objects.get(user=request.user, active=True)


class PageSerializer(serializers.ModelSerializer):
    class Meta:
        model = Page
        fields = ("title", "state", "layout", "contact")


class Articles(viewsets.ReadOnlyModelViewSet):
    queryset, serializer_class = Page.objects.all(), PageSerializer

    def get_queryset(self):
        return self.queryset.filter(space=seat(self.request).space)


class SectionSerializer(serializers.ModelSerializer):
    due = serializers.CharField(write_only=True)
    notify = serializers.CharField(write_only=True, required=False)

    class Meta:
        model = Section
        fields = ("host", "path", "depth", "due", "notify")
        read_only_fields = ("path", "depth")

    def validate(self, given):
        if "notify" not in given:
            raise serializers.ValidationError({"notify": ["This field is required."]})
        return given

    def validate_due(self, text):
        return serializers.DateField().run_validation(text)


class Sections(viewsets.ModelViewSet):
    queryset, serializer_class = Section.objects.all(), SectionSerializer
    http_method_names = ("put",)


@require_GET
@login_required
def cover(request, pk):
    page = get_object_or_404(Page, pk=pk, space=seat(request).space)
    size = page.cover.size
    page.cover.delete(save=False)
    return JsonResponse({"size": size})


@require_GET
@login_required
def drafts(request):
    return HttpResponse() if seat(request).role == 2 else redirect("/")


@require_GET
def granted(request):
    return HttpResponse()


@require_POST
def feedback(request):
    form = forms.Feedback(dict(request.POST.items()))
    if not form.is_valid():
        return HttpResponse("".join(f"{field.errors}{field}" for field in form))
    return JsonResponse(form.cleaned_data)


@require_POST
def enter(request):
    given = request.POST
    user = authenticate(username=given["username"], password=given["password"])
    return HttpResponse(status=200 if user else 400)


class Note(Schema):
    mood: str

    @field_validator("mood")
    @classmethod
    def check(cls, mood):
        assert mood == "calm", "should be 'calm'"
        return mood


ninja = NinjaAPI(docs_url=None, openapi_url=None)


@ninja.post("/notes")
def note(request, payload: Note):
    return payload.mood


router = routers.SimpleRouter()
router.register("articles", Articles)
router.register("parts", Sections)
editors = user_passes_test(lambda user: user.groups.filter(name="editors").exists())
urlpatterns = [
    *router.urls,
    path("covers/<int:pk>", cover),
    path("covers-again/<int:pk>", cover),
    path("drafts", drafts),
    path("editors", editors(granted)),
    path("permitted", permission_required("wiki.change_page")(granted)),
    path("staff", user_passes_test(lambda user: user.is_staff)(granted)),
    path("feedback", feedback),
    path("enter", enter),
    path("ninja/", ninja.urls),
]
application = get_wsgi_application()
