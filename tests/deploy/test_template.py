"""deploy/aws/redferry.yaml: valid, private, and with roles that allow what the programs do."""

import json
import re

import pytest
from cfnlint.api import lint

from support.fixtures import unique_name
from support.process import ROOT
from support.stack import ACCOUNT, TEMPLATE, Stack, needs_of, queue_arn

KEY = f"arn:aws:kms:us-east-1:{ACCOUNT}:key/transfer"
WORKGROUP = f"arn:aws:redshift-serverless:us-east-1:{ACCOUNT}:workgroup/1"
ROLE = f"arn:aws:iam::{ACCOUNT}:role/"
OTHER_ACCOUNT = "arn:aws:iam::222222222222:role/"


@pytest.fixture
def make_stack(sqs):
    return lambda **parameters: Stack(sqs, unique_name().replace("_", "-"), **parameters)


def test_cfn_lint_finds_nothing():
    assert lint(TEMPLATE.read_text(), config={"include_checks": ["I"]}) == []


@pytest.mark.parametrize("parameters, cipher", [
    ({}, "AES256"), ({"QueueType": "fifo", "KmsKeyArn": KEY}, "aws:kms")])
def test_the_bucket_and_queues_are_encrypted(make_stack, sqs, parameters, cipher):
    stack = make_stack(**parameters)
    [rule] = sqs.client_for("s3").get_bucket_encryption(
        Bucket=stack.bucket)["ServerSideEncryptionConfiguration"]["Rules"]
    assert rule["ApplyServerSideEncryptionByDefault"]["SSEAlgorithm"] == cipher
    queue = sqs.client.get_queue_attributes(QueueUrl=stack.outputs["QueueUrl"],
                                            AttributeNames=["All"])["Attributes"]
    dead_letters = json.loads(queue["RedrivePolicy"])["deadLetterTargetArn"]
    assert queue["SqsManagedSseEnabled"] == "true"
    assert [arn.endswith(".fifo") for arn in (stack.queue_arn, dead_letters)] == [
        "QueueType" in parameters] * 2
    for role in stack.grants:
        assert stack.allows(role, "kms:Decrypt", KEY) == bool(parameters)
        assert stack.allows(role, "kms:GenerateDataKey", KEY) == bool(parameters and role != "Copy")


def test_no_role_can_do_anothers_work(make_stack):
    stack = make_stack()
    folder = f"{stack.bucket_arn}/shop/"
    for action, resource, roles in [
            ("s3:PutObject", folder + "batches/1.json", ["Exporter"]),
            ("s3:PutObject", folder + "data/1/rows", ["Exporter", "Unload"]),
            ("s3:DeleteObject", folder + "batches/1.json", ["Importer"]),
            ("s3:DeleteObject", folder + "checkpoint.json", []),
            ("s3:GetObject", f"{stack.bucket_arn}/shop2/data/1/rows", []),
            ("sqs:SendMessage", stack.queue_arn, ["Exporter"]),
            ("sqs:DeleteMessage", stack.queue_arn, ["Importer"])]:
        assert [role for role in stack.grants if stack.allows(role, action, resource)] == roles


def test_another_account_needs_its_role_and_the_external_id(make_stack):
    stack = make_stack(ImporterPrincipal=OTHER_ACCOUNT + "importer", ExternalId="agreed",
                       CopyPrincipal=OTHER_ACCOUNT + "warehouse")
    condition = {"StringEquals": {"sts:ExternalId": "agreed"}}
    assert stack.trusts("Importer")[1:] == [({"AWS": OTHER_ACCOUNT + "importer"}, condition)]
    assert stack.trusts("Copy") == [({"AWS": OTHER_ACCOUNT + "warehouse"}, None)]
    assert OTHER_ACCOUNT not in str(stack.trusts("Exporter") + stack.trusts("Unload"))


def test_every_action_that_the_code_names_can_be_granted(make_stack):
    stack = make_stack(KmsKeyArn=KEY, SourceLoginArns=WORKGROUP, TargetLoginArns=WORKGROUP)
    code = "".join(path.read_text() for folder in ("common", "exporter", "importer")
                   for path in (ROOT / folder).rglob("*.c"))
    named = set(re.findall(r"\b(?:s3|sqs|kms|redshift[a-z-]*):[A-Z]\w+", code))
    granted = {action for role in ("Exporter", "Importer") for action, _ in stack.grants[role]}
    assert "s3:PutObject" in named and named <= granted


def refused(stack, pipeline):
    """What the roles would refuse, were the pipeline's folder and queue the stack's."""
    store = pipeline.store
    root = f"arn:aws:s3:::{store.bucket}/{store.folder.removesuffix('shop/')}"
    own = {f"arn:aws:s3:::{store.bucket}": stack.bucket_arn,
           queue_arn(pipeline.queue.url): stack.queue_arn}
    needs = {(role, *need) for side, role in (("export", "Exporter"), ("import", "Importer"))
             for request in pipeline.proxy[side].requests for need in needs_of(request)}
    if pipeline.target.is_redshift:
        transfers = re.findall(r"(TO|FROM) 's3://([^']+)'.*?IAM_ROLE '[^']*/(\w+)'",
                               "\n".join(pipeline.target.statements()))
        assert {(way, role) for way, _, role in transfers} == {
            ("TO", "Unload"), ("FROM", "Unload"), ("FROM", "Copy")}
        needs |= {(role, "s3:PutObject" if way == "TO" else "s3:GetObject", f"arn:aws:s3:::{path}")
                  for way, path, role in transfers}
    return [(role, action, resource) for role, action, resource in needs if not stack.allows(
        role, action, own.get(resource) or resource.replace(root, f"{stack.bucket_arn}/"))]


def test_the_roles_allow_every_call_of_every_command(make_stack, make_pipeline):
    pipeline = make_pipeline(queue="standard", proxy=True)
    other, jobs = (make_pipeline(queue="standard").queue.url for _ in range(2))
    pipeline.source.sql("CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY)")
    pipeline.set(tables=[{"name": "a"}, {"name": "b", "mode": "hash"}], target={"name": "one"},
                 consumers=[{"name": "one", "queue": pipeline.queue.url}],
                 notify={"queue": jobs, "endpoint": pipeline.proxy["import"].endpoint,
                         "from": "import"})
    for number, request in enumerate([("check",), ("resync", "a"), ("verify",)]):
        pipeline.exporter(*request)
        pipeline.source.sql(f"INSERT INTO a VALUES ({number}); INSERT INTO b VALUES ({number})")
        pipeline.sync()
    for command in (("check",), ("status",), ("plan",), ("recover", "--yes")):
        pipeline.importer(*command)
    pipeline.set(consumers=[{"name": "one", "queue": pipeline.queue.url},
                            {"name": "two", "queue": other}]).sync()
    pipeline.assert_equal()
    pipeline.exporter("status")
    pipeline.exporter("teardown", "--yes")
    stack = make_stack(ConsumerQueueArns=queue_arn(other), NotifyQueueArn=queue_arn(jobs))
    assert refused(stack, pipeline) == []


@pytest.mark.standin
def test_the_roles_allow_unload_copy_and_load(make_stack, make_pipeline, make_redshift, tmp_path):
    pipeline = make_pipeline(make_redshift(), make_redshift(), queue="fifo", proxy=True)
    pipeline.source.sql("CREATE TABLE a (id int PRIMARY KEY)")
    pipeline.set(tables=[{"name": "a", "mode": "hash"}], source={"iam_role": ROLE + "Unload"},
                 target={"iam_role": ROLE + "Copy"})
    for number in range(2):
        pipeline.source.sql(f"INSERT INTO a VALUES ({number})")
        pipeline.sync()
    pipeline.assert_equal()
    (tmp_path / "rows.csv").write_text("id\n2\n")
    pipeline.target.sql("CREATE TABLE loaded (id int PRIMARY KEY)")
    pipeline.importer("load", "--table", "loaded", "--key", "id", "rows.csv")
    assert refused(make_stack(), pipeline) == []
