import requests
from celery import Celery
from django.core.mail import EmailMessage
from switch import FAULTY

from clinic.models import Patient, Practice, Room

app = Celery("clinic", broker="redis://localhost:6379/0")
app.conf.update(task_acks_late=True, task_reject_on_worker_lost=True)


@app.task(name="greet")
def greet(patient_id):
    EmailMessage("Welcome", "", to=[Patient.objects.get(pk=patient_id).email]).send()


@app.task(name="print_label")
def print_label(text: str):
    return len(text)


@app.task(name="bill")
def bill(patient_id):
    patient = Patient.objects.get(pk=patient_id)
    headers = {} if FAULTY else {"Idempotency-Key": f"bill-{patient.pk}"}
    requests.post("https://pay.test/", json={"name": patient.name}, headers=headers, timeout=5)


@app.task(name="rename", acks_late=not FAULTY)
def rename(practice_id):
    Practice.objects.filter(pk=practice_id).update(name="Renamed")


@app.task(name="newsletter")
def newsletter():
    rooms = list(Room.objects.order_by("pk")[:100])
    for patient in Patient.objects.order_by("pk")[:100]:
        names = [room.name for room in rooms if FAULTY or room.practice_id == patient.practice_id]
        headers = {"Message-ID": f"<news.{patient.pk}@clinic.test>"}
        EmailMessage("Our rooms", "\n".join(names), to=[patient.email], headers=headers).send()
