import hermetic

exercise = hermetic.Exercise(tenants="wiki_space", actors="auth_user")
