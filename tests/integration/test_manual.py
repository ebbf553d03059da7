"""The manual's links and commands. tests/unit/test_manual.c reads its configurations."""

import functools
import re

import pytest

from support.process import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def links(page):
    return re.findall(r"\]\((?!\w+://)([^)#\s]*)#?([^)\s]*)\)", prose(page))


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_resolves(page):
    for path, anchor in links(page):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        assert not anchor or anchor in anchors(linked), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    listed = {ROOT / path for path, _ in links(ROOT / "README.md")}
    assert set(ROOT.glob("docs/*.md")) <= listed


def test_every_command_and_option_shown_exists(programs):
    @functools.cache
    def help_for(side, command):
        return programs.run(side, command, "--help").stdout

    shown = r"(?:`|^[ $]*|sudo .*|bin/)redferry-(export|import) ([a-z]+)([^`|#;&\n]*)"
    for page in PAGES:
        text = page.read_text().replace("\\\n", " ")
        for side, command, rest in re.findall(shown, text, re.MULTILINE):
            known = re.findall(r"--[a-z-]+", help_for(side, command))
            assert set(re.findall(r"--[a-z-]+", rest)) <= set(known), (page.name, command, rest)


def test_every_test_that_is_cited_exists():
    code = "".join(path.read_text() for path in ROOT.glob("tests/**/test_*.py"))
    cited = re.findall(r"`(test_\w+)`", "".join(page.read_text() for page in PAGES))
    assert cited and set(cited) <= set(re.findall(r"def (test_\w+)", code))
