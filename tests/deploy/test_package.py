"""The Debian package and `cmake --install`, unpacked outside the checkout and used from there."""

import configparser
import socket
import subprocess

from support.process import PATIENCE

SIDES = ("export", "import")


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def service_of(prefix, side):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(prefix / f"lib/systemd/system/redferry-{side}@.service")
    return unit["Service"]


def completions(prefix, *words):
    script = ('source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1));'
              '_redferry "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}"')
    return output_of("bash", "-c", script, prefix / "share/bash-completion/completions" / words[0],
                     prefix / "bin" / words[0], *words[1:]).split()


def run_as_systemd_would(pipeline, prefix, side, cleanup):
    listener = cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    listener.bind("")
    listener.settimeout(PATIENCE)
    command = service_of(prefix, side)["ExecStart"].replace(
        "/etc/redferry/%i.conf", str(pipeline.write_config(side))).split()
    assert command[0] == f"/usr/bin/redferry-{side}"
    pipeline.daemons.append(pipeline.programs.start(side, *command[1:], env=pipeline.env | {
        "NOTIFY_SOCKET": "@" + listener.getsockname()[1:].decode(), "WATCHDOG_USEC": "300000"}))
    awaited = {"READY=1", "WATCHDOG=1"}
    while awaited:
        awaited -= set(listener.recv(4096).decode().split("\n"))


def test_what_is_installed_runs_the_main_job(make_pipeline, programs, cleanup, tmp_path):
    """One test, because both ways of installing write in the build folder."""
    build, local = programs.binaries.parent, tmp_path / "local"
    output_of("cmake", "--install", build, "--prefix", local)
    assert service_of(local, "import")["ExecStart"].startswith(f"{local}/bin/redferry-import run")
    assert output_of(local / "bin/redferry-import", "--version").startswith("redferry-import ")

    output_of("cpack", "--config", build / "CPackConfig.cmake", "-B", tmp_path, cwd=tmp_path)
    [package] = tmp_path.glob("redferry_*.deb")
    depends = output_of("dpkg-deb", "--field", package, "Depends")
    assert "libpq5" in depends and "odbc-" not in depends and "tdsodbc" not in depends
    output_of("dpkg-deb", "--extract", package, tmp_path / "root")
    prefix = tmp_path / "root/usr"

    for page, words in (("man1/redferry-export.1.gz", ["resync", r"\-\-once", r"\-\-config"]),
                        ("man1/redferry-import.1.gz", ["recover", r"\-\-wait"]),
                        ("man5/redferry.conf.5.gz", ["kms_key", "mask_columns"])):
        text = output_of("zcat", prefix / "share/man" / page)
        assert [word for word in words if word not in text] == []
    assert completions(prefix, "redferry-export", "-c", "my.conf", "res") == ["resync"]
    assert completions(prefix, "redferry-import", "run", "--wa") == ["--wait"]

    programs.binaries = prefix / "bin"
    pipeline = make_pipeline(queue="standard")
    pipeline.source.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    for side in SIDES:
        run_as_systemd_would(pipeline, prefix, side, cleanup)
    pipeline.source.sql("INSERT INTO t VALUES (2)")
    pipeline.wait_equal()
    pipeline.stop_daemons()
