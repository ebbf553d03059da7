"""Options and reporting. The fixtures are in support/."""

import os

import pytest

pytest.register_assert_rewrite("support")
pytest_plugins = ["support.fixtures"]

if "REDFERRY_TEST_REDSHIFT_URL" not in os.environ:
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run the long tests and more seeds")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if {"redshift", "make_redshift"} & set(item.fixturenames):
            item.add_marker("redshift")
        if item.get_closest_marker("long") and not config.getoption("--long"):
            item.add_marker(pytest.mark.skip(reason="runs with --long"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    programs = getattr(item, "funcargs", {}).get("programs")
    if report.failed and call.when == "call" and programs:
        for process in programs.started[-4:]:
            report.sections.append((process.paths[1].name, process.stderr[-3000:]))
    return report
