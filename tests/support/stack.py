"""The CloudFormation template, created in moto, and what its roles would let a request do."""

import ast
import fnmatch
import json
import urllib.parse
from xml.etree import ElementTree

from .process import ROOT

TEMPLATE = ROOT / "deploy/aws/redferry.yaml"
ACCOUNT = "123456789012"


def as_list(value):
    return value if isinstance(value, list) else [value]


def queue_arn(url):
    return f"arn:aws:sqs:us-east-1:{ACCOUNT}:{url.rpartition('/')[2]}"


class Stack:
    """Roles go by the first word of their names: Exporter, Importer, Unload and Copy."""

    def __init__(self, moto, name, **parameters):
        service, self.iam = moto.client_for("cloudformation"), moto.client_for("iam")
        service.create_stack(
            StackName=name, TemplateBody=TEMPLATE.read_text(), Capabilities=["CAPABILITY_IAM"],
            Parameters=[{"ParameterKey": key, "ParameterValue": value}
                        for key, value in ({"Pipeline": "shop"} | parameters).items()])
        [stack] = service.describe_stacks(StackName=name)["Stacks"]
        assert stack["StackStatus"] == "CREATE_COMPLETE"
        self.outputs = {item["OutputKey"]: item["OutputValue"] for item in stack["Outputs"]}
        self.bucket = self.outputs["StoreUrl"].removeprefix("s3://")
        self.bucket_arn = f"arn:aws:s3:::{self.bucket}"
        self.queue_arn = queue_arn(self.outputs["QueueUrl"])
        self.grants = {role: list(self._grants(role))
                       for role in ("Exporter", "Importer", "Unload", "Copy")}

    def _named(self, role):
        return {"RoleName": self.outputs[f"{role}RoleArn"].rpartition("/")[2]}

    def _policies(self, role):
        named = self._named(role)
        for name in self.iam.list_role_policies(**named)["PolicyNames"]:
            yield self.iam.get_role_policy(**named, PolicyName=name)["PolicyDocument"]
        for policy in self.iam.list_attached_role_policies(**named)["AttachedPolicies"]:
            yield self.iam.get_policy_version(
                PolicyArn=policy["PolicyArn"], VersionId="v1")["PolicyVersion"]["Document"]

    def _grants(self, role):
        for policy in self._policies(role):
            # moto gives a stack's policies as Python text, and keeps AWS::NoValue as None.
            for statement in filter(None, ast.literal_eval(str(policy))["Statement"]):
                assert statement["Effect"] == "Allow" and "Condition" not in statement
                for action in as_list(statement["Action"]):
                    yield from ((action, resource) for resource in as_list(statement["Resource"]))

    def trusts(self, role):
        found = self.iam.get_role(**self._named(role))["Role"]["AssumeRolePolicyDocument"]
        return [(statement["Principal"], statement.get("Condition"))
                for statement in found["Statement"]]

    def allows(self, role, action, resource):
        return any(action == granted and fnmatch.fnmatchcase(resource, pattern)
                   for granted, pattern in self.grants[role])


def needs_of(request):
    """The (IAM action, resource ARN) pairs of an S3 or SQS request that a proxy saw."""
    if request.label.startswith("SQS "):
        action = request.label.removeprefix("SQS ").removesuffix("Batch")
        return [(f"sqs:{action}", queue_arn(json.loads(request.body)["QueueUrl"]))]
    path, _, query = request.path.partition("?")
    resource = "arn:aws:s3:::" + urllib.parse.unquote(path[1:])
    if query == "delete=":
        return [("s3:DeleteObject", f"{resource}/{key.text}")
                for key in ElementTree.fromstring(request.body).iter("Key")]
    if "list-type" in query:
        return [("s3:ListBucket", resource)]
    actions = {("GET", ""): ["GetObject"], ("GET", "lifecycle="): ["GetLifecycleConfiguration"],
               ("PUT", ""): ["PutObject"] + ["GetObject"] * ("If-Match" in request.headers)}
    return [(f"s3:{action}", resource) for action in actions[request.method, query]]
