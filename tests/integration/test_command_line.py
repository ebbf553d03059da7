"""Help, usage errors, exit statuses and log formats, none of which needs a database."""

import datetime
import json
import re
import socket

import pytest

from support.process import PATIENCE, ROOT, free_port

COMMANDS = {
    "export": {"run", "check", "status", "init", "resync", "verify", "teardown"},
    "import": {"run", "check", "status", "init", "recover", "plan", "load"},
}
SIDES = pytest.mark.parametrize("side", COMMANDS)


@pytest.fixture
def config(tmp_path):
    """The default file, naming databases that nothing answers for."""
    url = f"postgresql://me:hunter2@127.0.0.1:{free_port()}/shop"
    path = tmp_path / "redferry.conf"
    path.write_text(f'pipeline = "shop";\nstore = {{ url = "store"; }};\ntables = "*";\n'
                    f'source = {{ url = "{url}"; }};\ntarget = {{ url = "{url}"; }};\n')
    return path


@SIDES
def test_help_and_version_need_no_configuration(programs, side):
    assert re.fullmatch(rf"redferry-{side} \d+\.\d+\.\d+\n", programs.run(side, "--version").stdout)
    listing = programs.run(side, "--help").stdout
    assert set(re.findall(r"^  ([a-z]+)  ", listing, re.MULTILINE)) == COMMANDS[side]
    for command in COMMANDS[side]:
        text = programs.run(side, command, "--help").stdout
        assert text.startswith(f"Usage: redferry-{side} {command} ") and "--config" in text
    assert programs.run(side, "help", "run").stdout == programs.run(side, "run", "-h").stdout
    assert programs.run(side, "--help-config").stdout == (
        ROOT / "docs/configuration.md").read_text()


@SIDES
def test_wrong_usage_is_status_2_with_the_fix(programs, config, side):
    for words, message in [
        ([], "no command given"),
        (["stauts"], 'Did you mean "status"?'),
        (["help", "stauts"], 'Did you mean "status"?'),
        (["status", "--jsno"], "unknown option --jsno"),
        (["status", "-c"], "missing argument for -c"),
        (["status", "-c", "absent.conf"], "cannot read the configuration absent.conf"),
        (["status", "-c", "."], "Is a directory"),
        (["status", "-c", "/dev/zero"], "larger than the limit of 4 MB"),
        (["status", "--max-lag", "30"], "--max-lag must be a duration with its unit"),
        (["status", "--max-wal=lots"], "--max-wal must be a size with its unit"),
        (["status", "--log-format", "xml"], "plain or json"),
        (["run", "redferry.conf"], "-c FILE"),
        (["postgresql://me:hunter2@db/shop"], "unknown command"),
        (["run", "--password=hunter2"], "unknown option --password"),
        (["init"], "For example"),
    ]:
        run = programs.run(side, *words, status=2)
        assert message in run.stderr and run.stdout == "" and "hunter2" not in run.stderr


def test_options_may_stand_before_the_command_and_paths_need_no_locale(programs, config):
    odd = config.rename(config.with_name("größe status.conf"))
    run = programs.run("export", "-c", odd, "--json", "status", env={"LC_ALL": "C"})
    assert json.loads(run.stdout)["pipeline"] == "shop"


def test_a_result_that_cannot_be_written_is_a_failure(programs, config):
    run = programs.run("export", "status", under=["sh", "-c", 'exec "$@" >/dev/full', "sh"],
                       status=1)
    assert "standard output" in run.stderr


def test_json_logs_are_one_object_a_line(programs, config):
    config.write_text(config.read_text() + 'batch = { size = "a \\"lot\\"\\n"; };\n')
    record = json.loads(programs.run("export", "run", "--log-format=json", status=2).stderr)
    assert record["level"] == "error" and "redferry.conf:6: batch.size" in record["message"]
    assert re.fullmatch(r"[\d-]{10}T[\d:.]+Z", record["time"])
    age = datetime.datetime.now(datetime.UTC) - datetime.datetime.fromisoformat(record["time"])
    assert abs(age) < datetime.timedelta(minutes=5)


def test_a_daemon_waits_for_its_database_and_stops_on_request(programs, config):
    daemon = programs.start("export", "run")
    daemon.wait_for_log("could not connect to the source.*trying again")
    assert "hunter2" not in daemon.stop().stderr


def test_only_run_ends_well_by_being_stopped(programs, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        mute.settimeout(PATIENCE)
        init = programs.start("export", "init", f"host=127.0.0.1 port={mute.getsockname()[1]}")
        with mute.accept()[0]:
            assert "stopped" in init.stop(status=1).stderr
    assert not (tmp_path / "redferry.conf").exists()
