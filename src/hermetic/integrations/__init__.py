"""The only code that imports a framework, and only one that the app has already loaded."""
