from pathlib import Path

import pytest

from support import scenario

SCENARIOS = Path(__file__).parent / "scenarios"


@pytest.mark.parametrize("script", scenario.load(*sorted(SCENARIOS.glob("*.sql"))))
def test_scenario(script, pipeline):
    script.play(pipeline)
    assert script.header("unfit") or not pipeline.leftovers()


@pytest.mark.parametrize("script", scenario.load(
    *(SCENARIOS / f"{name}.sql" for name in ("values", "changes", "schema", "partitions"))))
def test_scenario_through_wal2json(script, pg_pipeline, wal2json):
    if "PUBLICATION" in script.script:
        pytest.skip("wal2json uses no publication")
    script.play(pg_pipeline.set(source={"plugin": "wal2json"}))
