import contextlib
import itertools

import pytest

from support.driver import Driver
from support.fixtures import unique_name
from support.proxy import Response, Rule
from support.services import KEYS


@pytest.fixture
def proxy(s3, make_http_proxy):
    return make_http_proxy(s3.endpoint)


@pytest.fixture
def mock(make_http_proxy):
    """A server that knows only the rules that a test gives it."""
    server = make_http_proxy("http://127.0.0.1")
    server.rules = Rules()
    return server


class Rules(list):
    def __iter__(self):
        yield from super().__iter__()
        yield Rule(lambda _: Response(404), "", 1, None)


@pytest.fixture
def make_driver(programs, cleanup, mock):
    """Any AWS endpoint that the test does not name is the mock."""
    numbers = itertools.count()

    def make(env=None, **settings):
        log = programs.folder / f"driver-{next(numbers)}.log"
        env = KEYS | {"AWS_ENDPOINT_URL": mock.endpoint,
                      "AWS_EC2_METADATA_SERVICE_ENDPOINT": mock.endpoint} | (env or {})
        return cleanup.enter_context(contextlib.closing(
            Driver(programs, log, env, **{"pipeline": "shop"} | settings)))
    return make


@pytest.fixture
def folder():
    return unique_name()


@pytest.fixture
def make_bucket(make_driver, proxy, s3, folder):
    """Drivers on one folder in MinIO, through the proxy."""
    return lambda **settings: make_driver(
        **{"store": f"s3://{s3.bucket}/{folder}", "endpoint": proxy.endpoint} | settings)
