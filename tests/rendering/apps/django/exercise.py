import hermetic

exercise = hermetic.Exercise(
    actors="auth_user", overrides={"GET /broken/{name}": hermetic.Off("it is meant to crash")}
)
