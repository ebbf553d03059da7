"""The manual may cite only tests that exist."""

import re

from support.process import ROOT


def test_every_cited_test_exists():
    cited = set(re.findall(r"`(test_\w+)`", (ROOT / "docs/guarantees.md").read_text()))
    defined = {name for path in ROOT.glob("tests/*/test_*.py")
               for name in re.findall(r"^def (test_\w+)", path.read_text(), re.MULTILINE)}
    assert cited and not cited - defined
