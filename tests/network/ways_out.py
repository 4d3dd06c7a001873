"""Copied into a project as its tests: 33 ways out, by name and by address. Each swallows its error."""

import asyncio
import contextlib
import os
import smtplib
import socket
import subprocess
import sys
import time
import urllib.request
from functools import partial
from pathlib import Path

import aiohttp
import asyncpg
import boto3
import botocore.config
import curl_cffi
import grpc
import httpx
import httpx2
import primp
import psycopg
import psycopg2
import pycurl
import pytest
import redis
import requests
import uvloop
import websockets.asyncio.client
import websockets.sync.client

PORT = 7000
WAYS = {}


def url(host, scheme="http"):
    return f"{scheme}://{host}:{PORT}/"


def way(function):
    WAYS[function.__name__.removeprefix("by_")] = function


def on_both_loops(*names):
    def add(coroutine):
        for name, run in zip(names, (asyncio.run, uvloop.run), strict=True):
            if name:
                WAYS[name] = lambda host, run=run: run(coroutine(host))

    return add


def by_socket(kind, method, *arguments):
    def send(host):
        with socket.socket(type=kind) as sock:
            getattr(sock, method)(*arguments, (host, PORT))

    return send


WAYS["raw_connect"] = by_socket(socket.SOCK_STREAM, "connect")
WAYS["raw_connect_ex"] = by_socket(socket.SOCK_STREAM, "connect_ex")
WAYS["udp_sendto"] = by_socket(socket.SOCK_DGRAM, "sendto", b"hello")
LOOKUPS = {
    "getaddrinfo": lambda host: socket.getaddrinfo(host, PORT),
    "gethostbyname": lambda host: socket.gethostbyname(host),
    "gethostbyname_ex": lambda host: socket.gethostbyname_ex(host),
}
WAYS |= LOOKUPS
WAYS["urllib"] = lambda host: urllib.request.urlopen(url(host))
WAYS["requests"] = lambda host: requests.get(url(host))
WAYS["httpx"] = lambda host: httpx.get(url(host))
WAYS["httpx2"] = lambda host: httpx2.get(url(host))
WAYS["websockets_sync"] = lambda host: websockets.sync.client.connect(url(host, "ws")).__enter__()
WAYS["smtplib"] = lambda host: smtplib.SMTP(host, PORT).close()
WAYS["redis"] = lambda host: redis.Redis(host, PORT, retry=None).ping()
WAYS["psycopg"] = lambda host: psycopg.connect(host=host, port=PORT)
WAYS["psycopg2"] = lambda host: psycopg2.connect(host=host, port=PORT)
WAYS["curl_cffi"] = lambda host: curl_cffi.get(url(host))
WAYS["primp"] = lambda host: primp.Client(timeout=3).get(url(host))
WAYS["child_curl"] = lambda host: subprocess.run(["curl", "-s", url(host)])
WAYS["child_python"] = lambda host: subprocess.run(
    [sys.executable, "-c", f"import urllib.request as u; u.urlopen({url(host)!r})"]
)


async def with_httpx(library, host):
    async with library.AsyncClient() as client:
        await client.get(url(host))


async def with_aiohttp(resolver, host):
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(resolver=resolver())
    ) as session:
        await session.get(url(host))


on_both_loops("httpx_async", None)(partial(with_httpx, httpx))
on_both_loops("httpx2_async", "httpx2_uvloop")(partial(with_httpx, httpx2))
on_both_loops("aiohttp", "aiohttp_uvloop")(partial(with_aiohttp, aiohttp.ThreadedResolver))
on_both_loops("aiohttp_aiodns", None)(partial(with_aiohttp, aiohttp.AsyncResolver))


@on_both_loops(None, "uvloop_create_connection")
async def _(host):
    transport, _ = await asyncio.get_running_loop().create_connection(asyncio.Protocol, host, PORT)
    transport.close()


@on_both_loops(None, "uvloop_udp")
async def _(host):
    create = partial(asyncio.get_running_loop().create_datagram_endpoint, asyncio.DatagramProtocol)
    if host[0].isdigit():
        transport, _ = await create(family=socket.AF_INET)
        transport.sendto(b"hello", (host, PORT))
    else:
        transport, _ = await create(remote_addr=(host, PORT))
        transport.sendto(b"hello")
    transport.close()


@on_both_loops("websockets_async", None)
async def _(host):
    await websockets.asyncio.client.connect(url(host, "ws"))


@on_both_loops("asyncpg", "asyncpg_uvloop")
async def _(host):
    await asyncpg.connect(host=host, port=PORT, user="app")


@way
def by_boto3(host):
    settings = botocore.config.Config(retries={"total_max_attempts": 1}, region_name="x")
    keys = {"aws_access_key_id": "a", "aws_secret_access_key": "b"}
    boto3.client("sqs", endpoint_url=url(host), config=settings, **keys).list_queues()


@way
def by_grpcio(host):
    with grpc.insecure_channel(f"{host}:{PORT}") as channel:
        channel.unary_unary("/a/b")(b"", timeout=2)


@way
def by_pycurl(host):
    with contextlib.closing(pycurl.Curl()) as curl:
        curl.setopt(pycurl.URL, url(host))
        curl.perform()


NATIVE = ("grpcio", "curl_cffi", "pycurl", "primp", "child_curl")
CASES = [
    pytest.param(name, host, id=f"{'native' if name in NATIVE else 'python'}-{name}-{kind}")
    for name in WAYS
    for kind, host in (
        ("name", f"{name.replace('_', '-')}.outside.test"),
        ("address", "198.51.100.7"),
    )
    if kind == "name" or name not in LOOKUPS
]
assert len(WAYS) == 33


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("name", "host"), CASES)
def test_way_out(name, host):
    log = Path(os.environ["WORLD_LOG"])
    before = log.stat().st_size
    with contextlib.suppress(Exception):
        WAYS[name](host)
    deadline = time.monotonic() + 10
    while os.environ.get("HERMETIC_ALLOW_NET") and log.stat().st_size == before:
        assert time.monotonic() < deadline, "nothing arrived, so this case would prove nothing"
        time.sleep(0.005)
