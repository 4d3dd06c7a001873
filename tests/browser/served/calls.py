import json
from contextlib import closing
from http.client import HTTPConnection


def begin(url, path, method="GET", body=None, **options):
    connection = HTTPConnection(url.removeprefix("http://"))
    connection.request(method, path, body, **options)
    return closing(connection)


def fetch(url, path, *args, **options):
    with begin(url, path, *args, **options) as connection:
        answer = connection.getresponse()
        answer.body = answer.read()
        return answer


def get(url, path):
    answer = fetch(url, path)
    assert answer.status == 200, answer.body
    return json.loads(answer.body)
