import fcntl
import os
import subprocess

import pytest

from support.driver import Failure


@pytest.fixture
def root(tmp_path):
    return tmp_path / "my store" / "shop"


@pytest.fixture
def store(make_driver, root):
    return make_driver(store=str(root.parent), patience=0)


def test_every_spelling_names_the_same_folder(make_driver, root):
    for url in (root.parent.as_uri(), "my store/", "./my store", "~/my store"):
        assert make_driver(store=url).locate(key="a/b") == {"url": f"{root}/a/b"}


def test_only_a_write_makes_the_directory(store, root):
    assert store.listed() == store.problems() == [] and store.read("key") is None
    store.remove(keys=["key"])
    assert not root.parent.exists()
    store.put("data/1/key")
    assert [path for path in root.rglob("*") if path.stat().st_mode & 0o007] == []
    store.remove(keys=["data/1/key"])
    assert list(root.iterdir()) == []


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_what_root_writes_belongs_to_the_directorys_owner(store, root):
    root.parent.mkdir()
    os.chown(root.parent, 1234, 5678)
    store.put("requests/new")
    assert [(path.stat().st_uid, path.stat().st_gid)
            for path in root.parent.rglob("*")] == [(1234, 5678)] * 3


def test_an_absent_object_matches_no_version(store, root):
    assert not store.put_if("deep/key", b"0", "0123")
    assert list(root.iterdir()) == []


def test_links_are_never_followed(store, root, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "file").write_text("mine")
    store.put("key")
    (root / "folder").symlink_to(outside)
    (root / "file").symlink_to(outside / "file")
    os.mkfifo(root / "pipe")
    for key in ("folder/file", "file", "pipe"):
        for call in (store.read, store.put, lambda key: store.remove(keys=[key])):
            with pytest.raises(Failure, match="links inside it are not followed"):
                call(key)
    assert store.listed() == ["key"] and store.listed("folder/") == []
    assert [path.read_text() for path in outside.iterdir()] == ["mine"]


def test_a_killed_writers_file_is_hidden_and_then_swept(store, root):
    root.mkdir(parents=True)
    (root / ".writing-dead").write_text("half")
    with (root / ".writing-alive").open("w") as alive:
        fcntl.flock(alive, fcntl.LOCK_EX)
        print("half", file=alive, flush=True)
        assert store.listed() == []
        store.put("key")
    assert sorted(path.name for path in root.iterdir()) == [".writing-alive", "key"]


def test_a_paused_writer_holds_up_only_its_key(store, root):
    store.put("held")
    with (root / "held").open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        store.put("other")
        assert store.read("held") == b"x"
        with pytest.raises(Failure, match="transient: .*another process has it locked"):
            store.put("held", b"y")


def test_a_full_disk_may_pass(make_driver, root):
    root.mkdir(parents=True)
    small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c",
                  'mount -t tmpfs -o size=1m none "$0" && exec "$@"', str(root)]
    if subprocess.run([*small_disk, "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    store = make_driver(store=str(root.parent), patience=0, under=small_disk)
    store.put("key", b"old")
    with pytest.raises(Failure, match="transient: .*shop/key: No space left"):
        store.put("key", bytes(2 << 20))
    store.put("other", bytes(900 << 10))
    assert store.read("key") == b"old"


def test_check_names_a_store_that_is_a_file(store, root):
    root.parent.write_text("")
    [problem] = store.problems()
    assert str(root) in problem and "Not a directory" in problem
