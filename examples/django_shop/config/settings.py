import os

from celery.schedules import crontab

SECRET_KEY = os.environ["SECRET_KEY"]
ALLOWED_HOSTS = ["localhost"]
ROOT_URLCONF = "config.urls"
LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = "stores"
STATIC_URL = "static/"
TIME_ZONE = "UTC"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DEFAULT_FROM_EMAIL = "orders@shop.test"
PAYMENTS_URL = "https://payments.vendor.test/v1"

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "shop",
]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {"context_processors": ["django.contrib.auth.context_processors.auth"]},
    }
]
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
