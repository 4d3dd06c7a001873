import os

from celery.schedules import crontab

SECRET_KEY = os.environ["SECRET_KEY"]
ALLOWED_HOSTS = ["localhost"]
ROOT_URLCONF = "config.urls"
STATIC_URL = "static/"
TIME_ZONE = "UTC"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DEFAULT_FROM_EMAIL = "orders@shop.test"
PAYMENTS_URL = "https://payments.vendor.test/v1"

INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "shop"]
MIDDLEWARE = ["django.middleware.csrf.CsrfViewMiddleware"]
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}]
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "shop"}}

CELERY_BROKER_URL = "redis://localhost:6379/0"
# Longer than the follow-up's countdown, or Redis would hand that job out again while it waits.
CELERY_BROKER_TRANSPORT_OPTIONS = {"visibility_timeout": 4 * 24 * 3600}
# Without both, a job is lost with its worker.
CELERY_TASK_ACKS_LATE = True
CELERY_TASK_REJECT_ON_WORKER_LOST = True
CELERY_BEAT_SCHEDULE = {
    "forget buyers": {"task": "shop.tasks.forget_buyers", "schedule": crontab(minute=0, hour=3)}
}
