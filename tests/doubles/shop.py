"""An app that signs users in with Authlib."""

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.sessions import SessionMiddleware
from starlette.responses import HTMLResponse, RedirectResponse
from starlette.routing import Route

provider = OAuth().register(
    "idp",
    client_id="fake-client",
    client_secret="any",
    server_metadata_url="https://idp.test/.well-known/openid-configuration",
    client_kwargs={"scope": "openid email profile", "code_challenge_method": "S256"},
)


def page(text, status=200):
    return HTMLResponse(
        f'<!doctype html><html lang="en"><title>Shop</title><h1>{text}</h1>', status
    )


async def login(request):
    return await provider.authorize_redirect(request, request.url_for("callback"))


async def callback(request):
    try:
        token = await provider.authorize_access_token(request)
    except AuthlibBaseError as error:
        return page(f"{error.error}: {error.description}", 401)
    user = await provider.userinfo(token=token)
    verified = token["userinfo"]["email_verified"], user["email_verified"]
    request.session["user"] = f"{user['email']}, verified {verified}"
    return RedirectResponse("/")


async def home(request):
    return page(request.session.get("user", "nobody"))


app = Starlette(
    routes=[Route("/", home), Route("/login", login), Route("/callback", callback)],
    middleware=[Middleware(SessionMiddleware, secret_key="for tests")],
)
