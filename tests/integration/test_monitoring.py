"""Metrics and health from running programs, and the alert rules and dashboard that use them."""

import json
import re
import shutil
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from support.process import ROOT, free_port

ALERTS = ROOT / "deploy/monitoring/alerts.yml"
DASHBOARD = ROOT / "deploy/monitoring/dashboard.json"
SHOP = 'pipeline="shop",side="import"'
# For each alert: a metric, and an hour of samples that raises it, and an hour that does not.
SAMPLES = {
    "RedferryDown": ("build_info", "1x30", "1x60"),
    "RedferryRetrying": ("healthy", "1x30 0x30", "1x55 0x5"),
    "RedferryLagging": ("lag_seconds", "0+60x60", "600x60"),
    "RedferryRetainsWal": ("retained_wal_bytes", "20000000000x60", "1000000000x60"),
    "RedferryTableStale": ("table_stale", "1x60", "_x50 1x10"),
    "RedferryValuesSetAside": ("values_set_aside_total", "3x30 4x30", "3x60"),
    "RedferryTableDiffers": ("verification_equal", "1x30 0x30", "0x30 1x30"),
}


@pytest.fixture
def promtool():
    program = shutil.which("promtool") or shutil.which("promtool", path=Path(sys.executable).parent)
    if not program:
        pytest.skip("promtool is missing; tests/run fetches it")

    def run(*arguments, stdin=""):
        result = subprocess.run([program, *arguments], input=stdin, text=True, capture_output=True)
        assert result.returncode == 0, result.stdout + result.stderr
    return run


def test_each_alert_fires_when_it_should_and_only_then(promtool, tmp_path):
    assert set(re.findall(r"alert: (\w+)", ALERTS.read_text())) == set(SAMPLES)
    promtool("check", "rules", ALERTS)
    cases = [{
        "interval": "1m",
        "input_series": [{"series": f"redferry_{metric}{{{SHOP}}}", "values": values}],
        "promql_expr_test": [{
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": "60m",
            "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] * (values == bad),
        }],
    } for alert, (metric, bad, good) in SAMPLES.items() for values in (bad, good)]
    script = tmp_path / "cases.yml"
    script.write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": cases}))
    promtool("test", "rules", script)


def test_the_dashboards_queries_are_valid(promtool, tmp_path):
    rules = [{"record": f"panel{panel['id']}",
              "expr": target["expr"].replace("$__rate_interval", "1m")}
             for panel in json.loads(DASHBOARD.read_text())["panels"]
             for target in panel["targets"]]
    script = tmp_path / "panels.yml"
    script.write_text(json.dumps({"groups": [{"name": "panels", "rules": rules}]}))
    promtool("check", "rules", script)


def fetch(port, path):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"http://127.0.0.1:{port}{path}", timeout=30) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return None, ""


def metric(port, name, labels=""):
    found = re.search(rf"^redferry_{name}{{.*{re.escape(labels)}.*}} (\S+)$",
                      fetch(port, "/metrics")[1], re.MULTILINE)
    return float(found[1]) if found else -1


def test_metrics_follow_the_work_and_cover_the_alerts_and_the_dashboard(pg_pipeline, promtool):
    pipeline, export, import_ = pg_pipeline, free_port(), free_port()
    pipeline.source.sql('''CREATE TABLE "t""\\" (id int PRIMARY KEY);
                           INSERT INTO "t""\\" SELECT generate_series(1, 5)''')
    pipeline.set(metrics={"export_port": export, "import_port": import_}).start_both()
    for port in export, import_:
        pipeline.wait_until(lambda: metric(port, "rows_total") == 5)
        pipeline.wait_until(lambda: metric(port, "tables", 'state="current"') == 1)
        assert fetch(port, "/health") == (200, "ok\n") and fetch(port, "/other")[0] == 404
        assert metric(port, "bytes_total") > 0 and 0 <= metric(port, "lag_seconds") < 300
    pipeline.wait_until(lambda: metric(export, "retained_wal_bytes") >= 0)
    idle_since = time.monotonic()
    pipeline.wait_until(lambda: metric(import_, "lag_seconds") < time.monotonic() - idle_since,
                        "an idle importer to catch up")
    assert metric(export, "bytes_total") == metric(import_, "bytes_total")
    pipeline.exporter("verify")
    pipeline.wait_until(lambda: metric(import_, "verification_equal") == 1)

    pages = [fetch(port, "/metrics")[1] for port in (export, import_)]
    for page in pages:
        promtool("check", "metrics", stdin=page)
    served = set(re.findall(r"# TYPE (\w+)", "".join(pages)))
    assert set(re.findall(r"redferry_\w+", ALERTS.read_text() + DASHBOARD.read_text())) <= served
    manual = (ROOT / "docs/operations.md").read_text()
    assert served == set(re.findall(r"^\| `(redferry_\w+)`", manual, re.MULTILINE))
    assert all(alert in manual for alert in SAMPLES)
    assert "cannot serve metrics" in pipeline.export(status=1).stderr


def test_health_fails_while_the_source_is_away_and_then_recovers(pg_pipeline):
    pipeline, port, admin = pg_pipeline, free_port(), pg_pipeline.source.cluster.admin
    pipeline.source.sql("CREATE TABLE t (id int PRIMARY KEY);"
                        f"CREATE ROLE app{port} LOGIN REPLICATION; GRANT SELECT ON t TO app{port};"
                        "CREATE PUBLICATION mine FOR TABLE t")
    pipeline.set(metrics={"export_port": port},
                 source={"url": pipeline.source.url_with(f"app{port}"), "publication": "mine"})
    pipeline.start_exporter()
    pipeline.wait_until(lambda: metric(port, "batches_total") > 0)
    admin.sql(f"ALTER DATABASE {pipeline.source.name} CONNECTION LIMIT 0")
    admin.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = %s",
              [f"app{port}"])
    pipeline.wait_until(lambda: fetch(port, "/health") == (503, "retrying\n"))
    pipeline.wait_until(lambda: metric(port, "retries_total") > 0)
    admin.sql(f"ALTER DATABASE {pipeline.source.name} CONNECTION LIMIT -1")
    pipeline.wait_until(lambda: fetch(port, "/health") == (200, "ok\n"))
