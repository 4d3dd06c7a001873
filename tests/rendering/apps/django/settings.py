import os
from pathlib import Path

HERE = Path(__file__).parent
SECRET_KEY = "not a secret"
ROOT_URLCONF = "urls"
ALLOWED_HOSTS = ["shop.test"]
STATIC_URL, STATICFILES_DIRS = "/static/", [HERE / "static"]
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
DATABASES = {
    "default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}
}
INSTALLED_APPS = [
    f"django.contrib.{name}" for name in ("auth", "contenttypes", "sessions", "staticfiles")
]
INSTALLED_APPS += ["cart"]
MIGRATION_MODULES = dict.fromkeys(["auth", "contenttypes", "sessions"])
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
]
PROCESSORS = [
    "django.template.context_processors.request",
    "django.contrib.auth.context_processors.auth",
]
TEMPLATES = [
    {
        "BACKEND": f"django.template.backends.{backend}",
        "DIRS": [HERE / folder],
        "OPTIONS": {"context_processors": PROCESSORS},
    }
    for backend, folder in [("django.DjangoTemplates", "templates"), ("jinja2.Jinja2", "jinja2")]
]
