import hermetic


async def sign_in(user):
    return {"Authorization": f"Bearer {user.name}", "Cookie": f"user={user.id}"}


exercise = hermetic.Exercise(sign_in=sign_in)
