"""Copied into a project as its tests: one mock, answering 17 clients over HTTPS."""

import asyncio
import json
import ssl
import urllib.request
from functools import partial

import aiohttp
import anthropic
import boto3
import httpx
import httpx2
import openai
import pytest
import requests
import stripe
import truststore
import uvloop

import hermetic

BASE = "https://api.vendor.test"
URL = f"{BASE}/v1/things"
EARLY = ssl.create_default_context()
MESSAGE = {"model": "m", "messages": [{"role": "user", "content": "Hello"}]}


def with_urllib(context):
    with urllib.request.urlopen(URL, b"{}", context=context) as response:
        return json.load(response)["id"]


async def with_httpx(library):
    async with library.AsyncClient() as client:
        return (await client.post(URL, json={})).json()["id"]


async def with_aiohttp():
    connector = aiohttp.TCPConnector(resolver=aiohttp.AsyncResolver())
    async with aiohttp.ClientSession(connector=connector) as session:
        return (await (await session.post(URL, json={})).json())["id"]


def with_boto3():
    keys = {"aws_access_key_id": "a", "aws_secret_access_key": "b", "region_name": "x"}
    client = boto3.client("sqs", endpoint_url=BASE, **keys)
    return client.create_queue(QueueName="q")["QueueUrl"]


def stripe_client(**keywords):
    return stripe.StripeClient(
        "sk_test", base_addresses={"api": BASE}, max_network_retries=2, **keywords
    )


async def with_stripe_async():
    transport = stripe.HTTPXClient()
    try:
        return (await stripe_client(http_client=transport).v1.customers.create_async()).id
    finally:
        await transport.close_async()


def with_openai():
    with openai.OpenAI(api_key="k", base_url=BASE) as client:
        return client.chat.completions.create(**MESSAGE).id


async def with_openai_async():
    async with openai.AsyncOpenAI(api_key="k", base_url=BASE) as client:
        return (await client.chat.completions.create(**MESSAGE)).id


def with_anthropic():
    with anthropic.Anthropic(api_key="k", base_url=BASE) as client:
        return client.messages.create(max_tokens=1, **MESSAGE).id


CLIENTS = {
    "urllib": partial(with_urllib, None),
    "urllib_early_context": partial(with_urllib, EARLY),
    "requests": lambda: requests.post(URL, json={}).json()["id"],
    "httpx": lambda: httpx.post(URL, json={}).json()["id"],
    "httpx_async": lambda: asyncio.run(with_httpx(httpx)),
    "httpx_uvloop": lambda: uvloop.run(with_httpx(httpx)),
    "httpx2": lambda: httpx2.post(URL, json={}).json()["id"],
    "httpx2_truststore": lambda: httpx2.post(
        URL, json={}, verify=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    ).json()["id"],
    "httpx2_uvloop": lambda: uvloop.run(with_httpx(httpx2)),
    "aiohttp_aiodns": lambda: asyncio.run(with_aiohttp()),
    "aiohttp_uvloop": lambda: uvloop.run(with_aiohttp()),
    "boto3": with_boto3,
    "stripe": lambda: stripe_client().v1.customers.create().id,
    "stripe_async": lambda: asyncio.run(with_stripe_async()),
    "openai": with_openai,
    "openai_uvloop": lambda: uvloop.run(with_openai_async()),
    "anthropic": with_anthropic,
}
ANSWER = hermetic.Response(200, json={"id": "mocked", "QueueUrl": "mocked"})
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


@pytest.mark.parametrize(
    ("answer", "year"), [(ANSWER, 2015), (lambda request: ANSWER, 2090)], ids=["ready", "function"]
)
@pytest.mark.parametrize("name", CLIENTS)
def test_it(network, clock, name, answer, year):
    clock.set(f"{year}-01-01T00:00:00Z")
    network.mock(f"POST {BASE}/*", answer)
    assert CLIENTS[name]() == "mocked"
    assert [(request.method, request.outcome) for request in network.requests] == [
        ("POST", "mocked")
    ]


@pytest.mark.parametrize("name", ["boto3", "stripe", "stripe_async", "openai", "anthropic"])
def test_a_refused_sdk_retries_without_waiting(network, clock, monkeypatch, name):
    waits, sleep = [], asyncio.sleep
    monkeypatch.setattr("time.sleep", waits.append)
    monkeypatch.setattr("asyncio.sleep", lambda delay: waits.append(delay) or sleep(0))
    network.offline()
    with pytest.raises(Exception, match=r"(?i)connect|communicat"):
        CLIENTS[name]()
    assert len(network.requests) > 1
    assert not any(waits)
