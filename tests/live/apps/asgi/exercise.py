import hermetic

exercise = hermetic.Exercise(sign_in=lambda org: {"X-Org": str(org)})
