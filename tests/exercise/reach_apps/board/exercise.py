import hermetic

exercise = hermetic.Exercise(tenants="team", actors="user")
