"""What every store promises, held against a directory and against MinIO."""

import random
import time

import pytest

from support.driver import Failure


@pytest.fixture(params=["directory", "s3"])
def make_store(request, make_driver, tmp_path):
    if request.param == "s3":
        return request.getfixturevalue("make_bucket")
    return lambda: make_driver(store=str(tmp_path / "new" / "store"))


@pytest.fixture
def store(make_store):
    return make_store()


def test_bytes_and_names_come_back_as_written(store):
    objects = {"empty": b"", "a b+c/ü=&<'>%41?#:*.csv": b"\0\xff\r\n", "...": b"<Error/>",
               "large": random.Random(1).randbytes(5 << 20)}
    for key, data in objects.items():
        store.put(key, data)
    for entry in store.list()["entries"]:
        data = objects.pop(entry["key"])
        assert store.get(key=entry["key"]) == {"data": data, "version": entry["version"]}
        assert store.stream(key=entry["key"]) == {"data": data}
        assert entry["size"] == len(data) and abs(entry["seconds"] - time.time()) < 600
        store.remove(keys=[entry["key"], "never/there"])
    assert objects == {} and store.listed() == []


def test_an_absent_object_is_no_error(store):
    assert store.get(key="no/such") == store.stream(key="no/such") == {}
    assert store.listed("no/") == []


def test_listings_are_in_key_order(store):
    keys = ["a-b", "a.b", "a/1", "a/2/x", "a/3", "a0", "b/10", "b/11", "b/2"]
    for key in reversed(keys):
        store.put(key)
    assert store.listed() == keys
    assert store.listed("a/") == keys[2:5]
    assert store.listed("b/1") == ["b/10", "b/11"]
    assert store.listed(after="a/1", limit=3) == keys[3:6]
    assert store.listed("b/", after="b/10") == ["b/11", "b/2"]


def test_conditional_writes(store):
    assert store.put_if("deep/key", b"1")
    assert not store.put_if("deep/key", b"1"), "equal bytes from a rival are not our write"
    first = store.get(key="deep/key")["version"]
    assert store.put_if("deep/key", b"2", first)
    assert not store.put_if("deep/key", b"3", first)
    assert store.read("deep/key") == b"2" and store.listed() == ["deep/key"]


def test_no_update_is_lost_between_processes_and_threads(make_store):
    racers = [make_store() for _ in range(3)]
    for racer in racers:
        racer.begin("race", rounds=10)
    for racer in racers:
        racer.finish()
    assert int(racers[0].read("counter")) == 3 * 2 * 10
    assert racers[0].listed() == ["counter"]


@pytest.mark.parametrize("key", ["../other/x", "a/../../x", "/x", "a//b", "a/./b", "a\nb"])
def test_keys_cannot_leave_the_folder(store, key):
    store.put("kept")
    for call in (lambda: store.put(key), lambda: store.read(key), lambda: store.stream(key=key),
                 lambda: store.listed(key), lambda: store.remove(keys=["kept", key])):
        with pytest.raises(Failure, match="no name inside"):
            call()
    assert store.listed() == ["kept"]


def test_an_object_over_the_limit_is_refused(store):
    store.put("key", b"12345")
    assert store.read("key", limit=5) == b"12345"
    with pytest.raises(Failure, match="decision: .*shop/key is larger than the limit of 4"):
        store.read("key", limit=4)


def test_a_consumers_failure_is_passed_on_untouched(store):
    store.put("key")
    with pytest.raises(Failure, match="^transient: the consumer refused"):
        store.stream(key="key", refuse=True)
    assert "trying again" not in store.log


def test_check_passes_and_leaves_nothing(store):
    assert store.problems() == []
    store.put("key")
    assert store.problems() == [] and store.listed() == ["key"]


@pytest.mark.parametrize("url", ["s3://", "s3://bad bucket/x", "https://127.0.0.1/bucket", ""])
def test_a_wrong_url_is_explained(make_driver, url):
    with pytest.raises(Failure, match="usage: cannot use (?s:.*)s3://bucket/folder"):
        make_driver(store=url).listed()
