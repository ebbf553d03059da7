"""The credential chain and IAM logins. Every service here is a mock on loopback."""

import datetime
import itertools
import json
import urllib.parse

import pytest

from support import proxy as faults
from support.driver import Failure, answer
from support.process import wait_until
from support.services import ACCESS_KEY

NO_KEYS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}
ROLE = "arn:aws:iam::123456789012:role/"


@pytest.fixture
def identity(make_driver, tmp_path):
    def make(config="", credentials="", env=None, **settings):
        (tmp_path / ".aws").mkdir(exist_ok=True)
        for name, text in (("config", config), ("credentials", credentials)):
            (tmp_path / ".aws" / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return make_driver(env=NO_KEYS | (env or {}), store="s3://bucket", **settings)
    return make


def keys_of(driver):
    return driver.keys()["keys"]


def named(name):
    return [name, f"secret-{name}", f"token-{name}"]


def grant(name, seconds=3600, token="Token"):
    end = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=seconds)
    return dict(zip(("AccessKeyId", "SecretAccessKey", token), named(name)),
                Expiration=end.isoformat())


def profile(title, name):
    return (f"[{title}]\naws_access_key_id = {name}\naws_secret_access_key=secret-{name}\n"
            f"aws_session_token = token-{name}\n")


def form(request):
    return dict(urllib.parse.parse_qsl(request.body.decode()))


def signer(request):
    return request.headers.get("Authorization", "=").split("=")[1].partition("/")[0]


def xml(action, fields):
    inner = "".join(f"<{name}>{value}</{name}>" for name, value in fields.items())
    return answer(f"<{action}Response><{action}Result>{inner}</{action}Result></{action}Response>")


def sts(request):
    """Grants keys that are named after the role."""
    asked = form(request)
    return xml(asked["Action"], grant(asked["RoleArn"].removeprefix(ROLE), token="SessionToken"))(
        request)


def container(mock, seconds):
    """Grants new keys each time. Returns the environment that leads to it."""
    numbers = itertools.count(1)
    mock.on(lambda request: answer(grant(f"key{next(numbers)}", seconds))(request), "GET /keys",
            times=None)
    return {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{mock.endpoint}/keys"}


def test_the_environment_comes_first_and_is_trimmed(identity):
    env = {"AWS_ACCESS_KEY_ID": "env\r\n", "AWS_SECRET_ACCESS_KEY": " secret-env",
           "AWS_SESSION_TOKEN": ""}
    assert keys_of(identity(credentials=profile("default", "file"), env=env)) == named("env")[:2]


def test_profiles(identity):
    config = profile("default", "a") + profile("profile other", "b") + profile('profile "x y"', "c")
    for name, expected in ((None, "file"), ("other", "b"), ("x y", "c")):
        driver = identity(config, profile("default", "file"), {"AWS_PROFILE": name})
        assert keys_of(driver) == named(expected)


@pytest.mark.parametrize("save", [
    lambda text: "\ufeff" + text, lambda text: text.replace("\n", "\r\n"), str.rstrip,
    lambda text: text.replace("\n", " \n\t"),
    lambda text: text.replace("\n", "\n; aws_access_key_id = old\n# note\n\n"),
    lambda text: text + "s3 =\n  aws_access_key_id = nested\n"])
def test_a_profile_reads_the_same_however_it_was_saved(identity, save):
    assert keys_of(identity(credentials=save(profile("default", "a")))) == named("a")


def test_credential_process(identity, tmp_path):
    output = grant("run", token="SessionToken") | {"Version": 1}
    (tmp_path / "my keys").write_text(json.dumps(output))
    assert keys_of(identity('[default]\ncredential_process = cat "my keys"')) == named("run")


def test_web_identity_reads_the_token_afresh(identity, mock, tmp_path):
    mock.on(sts, "POST /$", times=None)
    token = tmp_path / "token"
    token.write_text("first\n")
    driver = identity(env={"AWS_WEB_IDENTITY_TOKEN_FILE": token, "AWS_ROLE_ARN": ROLE + "web"})
    assert keys_of(driver) == named("web")
    token.write_text("second")
    mock.on(faults.fail(400, "ExpiredToken"), "PUT")
    mock.on(answer(""), "PUT")
    driver.put("key")
    assert [(form(request)["WebIdentityToken"], signer(request))
            for request in mock.seen("POST")] == [("first", ""), ("second", "")]


def test_container_with_an_authorization_token(identity, mock, tmp_path):
    (tmp_path / "token").write_text("from-file\n")
    env = container(mock, 3600) | {"AWS_CONTAINER_AUTHORIZATION_TOKEN": "from-variable"}
    assert keys_of(identity(env=env)) == named("key1")
    keys_of(identity(env=env | {"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": tmp_path / "token"}))
    assert [request.headers["Authorization"] for request in mock.requests] == [
        "from-variable", "from-file"]


def test_plain_http_carries_keys_only_from_nearby(make_driver):
    """Only the rule is asked; nothing is fetched."""
    driver = make_driver()
    for url, trusted in [("http://127.0.0.1:80/x", True), ("https://keys.example/x", True),
                         ("http://keys.example/x", False), ("http://127.0.0.1.example/", False),
                         ("http://localhost:1@keys.example/", False)]:
        assert driver.trusts(url=url)["trusted"] == trusted


def test_instance_metadata(identity, mock):
    mock.on(answer("", 503), "PUT /latest/api/token")
    mock.on(answer("session"), "PUT /latest/api/token")
    mock.on(answer("my-role\n"), "GET /latest/meta-data/iam/security-credentials/$")
    mock.on(answer(grant("instance")), "GET /latest/meta-data/iam/security-credentials/my-role$")
    env = {"AWS_EC2_METADATA_DISABLED": None, "AWS_EC2_METADATA_SERVICE_ENDPOINT": mock.endpoint}
    assert keys_of(identity(env=env)) == named("instance")
    assert mock.requests[1].headers["x-aws-ec2-metadata-token-ttl-seconds"]
    assert {sent.headers["x-aws-ec2-metadata-token"] for sent in mock.seen("GET")} == {"session"}
    with pytest.raises(Failure, match="usage: found no AWS credentials(?s:.*)404"):
        identity(env=env).keys()


def test_roles_are_assumed_in_a_chain(identity, mock):
    mock.on(sts, times=None)
    config = (f"[default]\nrole_arn = {ROLE}one\nsource_profile = base\nexternal_id = inner\n"
              + profile("profile base", "base"))
    driver = identity(config, role_arn=f"{ROLE}two, {ROLE}three", external_id="a&b=c")
    assert keys_of(driver) == keys_of(driver) == named("three")
    assert [(signer(request), form(request)["ExternalId"]) for request in mock.requests] == [
        ("base", "inner"), ("one", "a&b=c"), ("two", "a&b=c")]


def test_a_profiles_role_can_start_from_the_container(identity, mock):
    env = container(mock, 3600)
    mock.on(sts, "POST")
    config = f"[default]\nrole_arn = {ROLE}one\ncredential_source = EcsContainer"
    assert keys_of(identity(config, env=env)) == named("one")
    assert signer(mock.requests[-1]) == "key1"


def test_a_role_from_moto_signs_requests(make_driver, sqs, make_http_proxy, folder):
    proxy = make_http_proxy(sqs.endpoint)
    url = sqs.client.create_queue(QueueName=folder)["QueueUrl"]
    make_driver(env={"AWS_ENDPOINT_URL": proxy.endpoint}, queue=url,
                role_arn=ROLE + "sender").send(body="x")
    assumed, sent = map(signer, proxy.requests)
    assert assumed == ACCESS_KEY and sent.startswith("ASIA")


def test_keys_are_renewed_before_they_expire(identity, mock):
    driver = identity(env=container(mock, 2))
    assert keys_of(driver) == named("key1")
    wait_until(lambda: keys_of(driver) != named("key1"))


@pytest.mark.long
def test_keys_outlive_a_failed_renewal(identity, mock):
    env = container(mock, 8)
    driver = identity(env=env)
    keys_of(driver)
    mock.rules.pop()
    wait_until(lambda: keys_of(driver) == named("key1") and "could not renew" in driver.log)


def test_keys_that_are_called_expired_are_replaced(identity, mock):
    driver = identity(env=container(mock, 3600))
    mock.on(faults.fail(400, "ExpiredToken"), "PUT")
    mock.on(answer(""), "PUT")
    driver.put("key")
    assert [signer(request) for request in mock.seen("PUT")] == ["key1", "key2"]


def test_expired_keys_in_the_environment_are_a_lasting_fault(make_driver, mock):
    token = "private" * 300
    mock.on(answer(f"<Error><Code>ExpiredToken</Code><Message>{token}</Message></Error>", 400),
            times=None)
    driver = make_driver(env={"AWS_SESSION_TOKEN": token}, store="s3://bucket")
    with pytest.raises(Failure, match="failed: (?s:.*)Renew") as failure:
        driver.put("key")
    assert "private" not in str(failure.value) + driver.log


@pytest.mark.parametrize("config, env, message", [
    ("", {}, "found no AWS credentials(?s:.*)AWS_ACCESS_KEY_ID"),
    ("", {"AWS_ACCESS_KEY_ID": "half"}, "gives no secret access key"),
    ("[default]\naws_secret_access_key = half", {}, "gives no access key id"),
    *[(profile("default", typed), {}, "keys bare") for typed in ('"a"', "a # b", "\xa0a")],
    (profile("default", "a"), {"AWS_PROFILE": "absent"}, 'no AWS profile "absent"'),
    (profile("default", "a").encode("utf-16"), {}, "config: it is not UTF-8"),
    (f"[default]\nrole_arn={ROLE}a\nsource_profile=default", {}, "form a circle"),
    (f"[default]\nrole_arn={ROLE}a", {}, "Set source_profile"),
    ("[default]\nsso_session = work", {}, "export-credentials"),
    ("[default]\ncredential_process = false", {}, r"credential_process \(false\) failed"),
    ("[default]\ncredential_process = echo hello", {}, "no JSON of Version 1"),
    ("", {"AWS_WEB_IDENTITY_TOKEN_FILE": "absent", "AWS_ROLE_ARN": ROLE}, "token file.*absent"),
])
def test_a_source_that_fails_is_an_error(identity, mock, config, env, message):
    with pytest.raises(Failure, match=f"(?s){message}"):
        identity(config, env=env).keys()
    assert mock.requests == []


def test_a_refused_role_is_named(make_driver, mock):
    mock.on(faults.fail(403, "AccessDenied"))
    with pytest.raises(Failure, match=f"failed: .*{ROLE}x(?s:.*)sts:AssumeRole"):
        make_driver(store="s3://bucket", role_arn=ROLE + "x").put("key")


def test_the_most_specific_endpoint_and_region_win(identity, mock):
    mock.on(answer(""), times=None)
    config = (profile("default", "a") + "region = eu-north-1\nservices = local\n[services local]\n"
              f"s3 =\n  endpoint_url = {mock.endpoint}/profile\n")
    env = {"AWS_REGION": None, "AWS_DEFAULT_REGION": None}
    general = {"AWS_DEFAULT_REGION": "eu-west-1", "AWS_ENDPOINT_URL": f"{mock.endpoint}/general"}
    special = {"AWS_REGION": "eu-west-2", "AWS_ENDPOINT_URL_S3": f"{mock.endpoint}/special"}
    identity(config, env=env | general).put("key")
    identity(config, env=general | special).put("key")
    identity(config, env=special, endpoint=f"{mock.endpoint}/own/", region="eu-west-3").put("key")
    identity(config, env=env | {"AWS_ENDPOINT_URL_S3": f"{mock.endpoint}/special"}).put("key")
    assert [(sent.path.split("/")[1], sent.headers["Authorization"].split("/")[2])
            for sent in mock.requests] == [("general", "eu-west-1"), ("special", "eu-west-2"),
                                           ("own", "eu-west-3"), ("special", "eu-north-1")]


@pytest.mark.parametrize("user, action", [("loader", "GetClusterCredentials"),
                                          (None, "GetClusterCredentialsWithIAM")])
def test_logins_to_a_cluster(make_driver, mock, user, action):
    mock.on(xml(action, {"DbUser": "IAM:loader", "DbPassword": "p/w=&amp;"}))
    login = make_driver().login(host="us-wh-1.c1.eu-west-1.redshift.amazonaws.com", user=user)
    assert login == {"user": "IAM:loader", "password": "p/w=&"}
    [request] = mock.requests
    assert "/eu-west-1/redshift/" in request.headers["Authorization"]
    assert form(request) == {"Action": action, "Version": "2012-12-01", "DbName": "dev",
                             "ClusterIdentifier": "us-wh-1"} | ({"DbUser": user} if user else {})


@pytest.mark.parametrize("where", [
    {"host": "wg.123456789012.eu-west-1.redshift-serverless.amazonaws.com"},
    {"host": "warehouse.example", "workgroup": "wg", "region": "eu-west-1"}])
def test_logins_to_a_workgroup(make_driver, mock, where):
    mock.on(answer({"dbUser": "IAMR:role", "dbPassword": "pw"}), "GetCredentials")
    assert make_driver().login(**where) == {"user": "IAMR:role", "password": "pw"}
    [request] = mock.requests
    assert "/eu-west-1/redshift-serverless/" in request.headers["Authorization"]
    assert json.loads(request.body) == {"workgroupName": "wg", "dbName": "dev"}


def test_a_login_needs_a_cluster(make_driver):
    with pytest.raises(Failure, match="usage: (?s:.*)`cluster` or `workgroup`"):
        make_driver().login(host="warehouse.example")
