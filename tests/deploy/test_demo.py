import os
import pwd
import shutil
import tempfile
from pathlib import Path

import pytest

from support.process import ROOT, Process


@pytest.fixture
def demo(programs, cleanup):
    """Runs a copy that any user can reach. Returns the process and the folder of its programs."""
    copy = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
    shutil.copytree(ROOT / "deploy", copy / "deploy")
    shutil.copytree(programs.binaries, copy / "bin")
    copy.chmod(0o755)

    def run(user=None, status=0):
        env = programs.env | {"REDFERRY_BIN": str(copy / "bin"), "HOME": str(copy)}
        process = Process([copy / "deploy/demo", 2], programs.folder / "demo", env, user, cwd=copy)
        try:
            return process.wait(status)
        finally:
            process.stop(None)
    run.binaries = copy / "bin"
    return run


def test_the_demo_passes_for_an_ordinary_user_and_cleans_up(demo):
    shown = demo(pwd.getpwnam("nobody") if os.geteuid() == 0 else None).stdout
    assert shown.count("rows, equal") == 4 and "PASSED" in shown
    store = Path(shown.partition('store  = { url = "')[2].partition('"')[0])
    assert store.is_absolute() and not store.parent.exists()


@pytest.mark.long
def test_the_demo_fails_on_a_difference(demo):
    """The importer here also changes a row of the target, after its last run."""
    importer = demo.binaries / "redferry-import"
    importer.rename(demo.binaries / "real")
    importer.write_text(f"""#!/bin/bash
        [[ $2 == --once ]] || exec {demo.binaries}/real "$@"
        {demo.binaries}/real "$@"
        psql -c "UPDATE pgbench_tellers SET filler = 'x'" "$(grep ^target "$4" | cut -d'"' -f2)"
    """)
    importer.chmod(0o755)
    assert "FAILED: pgbench_tellers differs" in demo(status=1).stderr
