"""Each view that reads FAULTY has one fault."""

from django.contrib.auth.decorators import login_required
from django.core.cache import cache
from django.core.mail import send_mail
from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404
from django.urls import path
from django.utils.html import format_html
from django.views.decorators.http import require_GET, require_POST
from rest_framework import generics, serializers
from switch import FAULTY

from clinic.models import Invoice, Patient, Room, Visit
from clinic.tasks import print_label


def practice(request):
    return request.user.membership.practice_id


def ours(model, request, *, unless=False):
    return model.objects.all() if unless else model.objects.filter(practice=practice(request))


@require_GET
@login_required
def chart(request, pk):
    patient = get_object_or_404(ours(Patient, request, unless=FAULTY), pk=pk)
    return HttpResponse(format_html("<h1>{}</h1>", patient.name))


@require_GET
@login_required
def dashboard(request):
    key = "rooms" if FAULTY else f"rooms of {practice(request)}"
    names = cache.get_or_set(key, lambda: [room.name for room in ours(Room, request)])
    return JsonResponse({"rooms": names})


@require_POST
@login_required
def remind(request, patient_id):
    patient = get_object_or_404(ours(Patient, request, unless=FAULTY), pk=patient_id)
    send_mail("A reminder", "Please call us.", None, [patient.email])
    return HttpResponse(status=204)


@require_POST
@login_required
def label(request, patient_id):
    print_label.delay(get_object_or_404(ours(Patient, request, unless=FAULTY), pk=patient_id).name)
    return HttpResponse(status=204)


@require_POST
@login_required
def close(request, room_id):
    ours(Room, request, unless=FAULTY).filter(pk=room_id).update(name="Closed")
    return HttpResponse(status=204)


@require_GET
@login_required
def agenda(request):
    visits = Visit.objects.filter(patient__practice=practice(request))
    visits = visits if FAULTY else visits.select_related("patient")
    return JsonResponse({"patients": [visit.patient.name for visit in visits]})


@require_GET
@login_required
def invoices(request):
    return JsonResponse({"numbers": [invoice.number for invoice in ours(Invoice, request)]})


class RoomSerializer(serializers.ModelSerializer):
    class Meta:
        model = Room
        fields = ("id", "name")


class RoomDetail(generics.RetrieveDestroyAPIView):
    serializer_class = RoomSerializer
    queryset = Room.objects.all()

    def get_queryset(self):
        return ours(Room, self.request, unless=FAULTY)


class VisitSerializer(serializers.ModelSerializer):
    class Meta:
        model = Visit
        fields = ("id", "patient", "rooms", "reason")

    def validate_patient(self, patient):
        if patient.practice_id != practice(self.context["request"]):
            raise serializers.ValidationError("No such patient.")
        return patient

    def validate_rooms(self, rooms):
        if not FAULTY and any(r.practice_id != practice(self.context["request"]) for r in rooms):
            raise serializers.ValidationError("No such room.")
        return rooms


class Visits(generics.CreateAPIView):
    serializer_class = VisitSerializer
    queryset = Visit.objects.all()


urlpatterns = [
    path("patients/<int:pk>/chart/", chart),
    path("dashboard/", dashboard),
    path("patients/<int:patient_id>/remind/", remind),
    path("patients/<int:patient_id>/label/", label),
    path("rooms/<int:room_id>/close/", close),
    path("agenda/", agenda),
    path("invoices/", invoices),
    path("api/rooms/<int:pk>/", RoomDetail.as_view()),
    path("api/visits/", Visits.as_view()),
]
