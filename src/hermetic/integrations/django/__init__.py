"""Django, with or without pytest-django."""
