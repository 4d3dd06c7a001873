"""Run jobs on the app's own queue library, kill them at each boundary, and race them."""
