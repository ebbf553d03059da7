"""Both programs accept each configuration under deploy/."""

import pytest
import yaml

from support.driver import answer
from support.process import ROOT
from support.proxy import fail
from support.services import KEYS

EXAMPLES = {path.name: path.read_text() for path in (ROOT / "deploy/examples").glob("*.conf")}
CONFIG_MAP = next(yaml.safe_load_all((ROOT / "deploy/container/kubernetes.yaml").read_text()))
EXAMPLES["kubernetes.yaml"] = CONFIG_MAP["data"]["redferry.conf"]
VARIABLES = {"ERP_PASSWORD": "a password", "MASK_KEY": "a key to mask with", "TARGET_NAME": "eu",
             "TARGET_URL": "postgresql://wh.example.com/dev", "EXTERNAL_ID": "agreed",
             "STACK_ROLE": "arn:aws:iam::111111111111:role/stack"}
ROLE_KEYS = ("<AssumeRoleResponse><AccessKeyId>id</AccessKeyId>"
             "<SecretAccessKey>secret</SecretAccessKey></AssumeRoleResponse>")


@pytest.mark.parametrize("name", sorted(EXAMPLES))
def test_an_example_is_valid(programs, make_http_proxy, tmp_path, name):
    """`status` reads the whole of its side's configuration, and then only the store."""
    empty_store = make_http_proxy("http://127.0.0.1")
    empty_store.on(answer(ROLE_KEYS), "POST /$", times=None)
    empty_store.on(answer("<ListBucketResult/>"), "list-type", times=None)
    empty_store.on(fail(404, "NoSuchKey"), times=None)
    (tmp_path / "redferry.conf").write_text(EXAMPLES[name].replace("/var/lib/redferry/", ""))
    for side in ("export", "import"):
        programs.run(side, "status",
                     env=KEYS | VARIABLES | {"AWS_ENDPOINT_URL": empty_store.endpoint})
