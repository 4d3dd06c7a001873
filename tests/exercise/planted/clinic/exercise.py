import hermetic

exercise = hermetic.Exercise(
    tenants="clinic_practice",
    actors="clinic_user",
    overrides={
        "job:greet": hermetic.Override(may_repeat={"mail": "a second greeting is harmless"})
    },
    setup=lambda network: network.mock("https://*.test/*", hermetic.Response(200)),
)
