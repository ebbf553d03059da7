"""S3's own rules, and the faults that a network adds, against MinIO behind the proxy."""

import dataclasses
import email.utils
import hashlib
import random
import re
import signal
import ssl
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import proxy as faults
from support.driver import Failure, answer
from support.process import wait_until
from support.proxy import Response

DATA = random.Random(1).randbytes(1 << 20)


@pytest.fixture
def store(make_bucket):
    return make_bucket()


@pytest.mark.parametrize("fault", [
    faults.reset, faults.drop_reply, faults.fail(), faults.fail(503, "SlowDown"),
    faults.fail(400, "RequestTimeout"), faults.fail(200, "InternalError"),
    faults.fail(409, "ConditionalRequestConflict"), faults.fail(400, "ExpiredToken"),
    answer("<html>Bad gateway", 502), answer("<ListBucketResult><Conte"),
], ids=lambda fault: fault.__qualname__.partition(".")[0])
def test_every_call_rides_out_a_passing_fault(store, proxy, fault):
    def despite(pattern, call):
        rule = proxy.on(fault, pattern, times=2)
        result = call()
        assert rule.hits == 2
        return result
    despite("PUT .*/data", lambda: store.put("data", DATA))
    assert despite("PUT .*/batch", lambda: store.put_if("batch", b"1"))
    version = store.get(key="batch")["version"]
    assert despite("PUT .*/batch", lambda: store.put_if("batch", b"2", version))
    assert despite("GET .*/data", lambda: store.read("data")) == DATA
    assert despite("list-type", store.listed) == ["batch", "data"]
    despite("POST .*delete", lambda: store.remove(keys=["data"]))
    assert store.listed() == ["batch"] and "trying again" in store.log


def test_a_rivals_write_is_not_mistaken_for_a_lost_reply(store, make_bucket, proxy, s3):
    rival = make_bucket(endpoint=s3.endpoint)

    def lose_to_rival(_request):
        assert rival.put_if("batch", b"same")
    proxy.on(lose_to_rival, "PUT .*/batch")
    assert not store.put_if("batch", b"same")


def test_an_absent_object_matches_no_version(store, proxy):
    """MinIO would take the write, so the proxy answers as S3 does."""
    proxy.on(faults.fail(404, "NoSuchKey"), "PUT .*/key")
    assert not store.put_if("key", b"0", "0123")


def test_calls_share_one_connection(store, proxy):
    accept, accepted = proxy.get_request, []
    proxy.get_request = lambda: accepted.append(1) or accept()
    for key in "abc":
        store.put(key, DATA)
        assert store.read(key) == DATA and store.read("absent") is None
        store.remove(keys=store.listed())
    assert len(accepted) == 1


def test_an_upload_damaged_on_the_way_is_sent_again(store, proxy):
    rule = proxy.on(lambda request: dataclasses.replace(request, body=DATA[::-1]).forward(), "PUT")
    store.put("key", DATA, sha256=hashlib.sha256(DATA).hexdigest())
    assert rule.hits == 1 and store.read("key") == DATA
    assert not any("Expect" in request.headers for request in proxy.requests)


@pytest.mark.parametrize("present", [True, False], ids=["object", "error"])
def test_a_reply_damaged_on_the_way_is_fetched_again(store, proxy, present):
    if present:
        store.put("key", DATA)
    clean = store.get(key="key")
    rule = proxy.on(lambda request: dataclasses.replace(
        reply := request.forward(), body=reply.body[:-2] + b"??"), "GET", times=2)
    assert store.get(key="key") == clean
    assert rule.hits == 2


def test_a_cut_download_resumes(store, proxy):
    store.put("key", DATA)
    proxy.on(faults.cut, "GET", times=2)
    assert store.stream(key="key")["data"] == DATA
    assert [request.headers["Range"] for request in proxy.seen("GET")] == [
        None, f"bytes={len(DATA) // 2}-", f"bytes={len(DATA) * 3 // 4}-"]


def test_a_server_that_ignores_range_repeats_no_byte(store, proxy):
    store.put("key", DATA)
    proxy.on(faults.cut, "GET")
    proxy.on(lambda _: proxy.seen("GET")[0].forward(), "GET")
    assert store.stream(key="key")["data"] == DATA


def test_two_versions_are_never_spliced(store, make_bucket, proxy, s3):
    rival = make_bucket(endpoint=s3.endpoint)

    def cut_and_replace(request):
        response = faults.cut(request)
        rival.put("key", rival.read("key")[::-1])
        return response
    store.put("key", DATA)
    proxy.on(cut_and_replace, "GET")
    assert store.read("key") == DATA[::-1]
    proxy.on(cut_and_replace, "GET")
    with pytest.raises(Failure, match="transient: .*key changed while it was being read"):
        store.stream(key="key")


def test_many_keys_are_listed_in_pages_and_deleted_in_batches(store, proxy, s3, folder):
    keys = [f"data/{number:05} +" for number in range(1010)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda key: s3.client.put_object(
            Bucket=s3.bucket, Key=f"{folder}/shop/{key}"), keys + ["marker/"]))
    assert store.listed() == keys and len(proxy.seen("list-type")) == 2
    store.remove(keys=keys)
    assert store.listed() == [] and len(proxy.seen("delete")) == 2


def test_an_empty_page_does_not_end_a_listing(make_driver, mock):
    mock.on(answer("<ListBucketResult><Contents><Key>shop/late</Key></Contents>"
                   "</ListBucketResult>"), r"continuation-token=a\+b/=&")
    mock.on(answer("<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>a+b/="
                   "</NextContinuationToken></ListBucketResult>"))
    assert make_driver(store="s3://bucket").listed() == ["late"]


def test_a_delete_can_fail_for_one_key(store, proxy):
    report = "<DeleteResult><Error><Key>x/key</Key><Code>{}</Code></Error></DeleteResult>"
    store.put("key")
    proxy.on(answer(report.format("AccessDenied")), "delete")
    with pytest.raises(Failure, match="failed: cannot delete s3://.*/x/key(?s:.*)s3:DeleteObject"):
        store.remove(keys=["key"])
    proxy.on(answer(report.format("InternalError")), "delete")
    store.remove(keys=["key"])
    assert store.listed() == []


def test_a_refusal_names_the_object_and_the_action(store, proxy):
    proxy.on(faults.fail(403, "AccessDenied"), times=None)
    for call, action in ((store.put, "PutObject"), (store.read, "GetObject"),
                         (store.listed, "ListBucket")):
        with pytest.raises(Failure, match=f"failed: cannot .*/shop/key(?s:.*)s3:{action}"):
            call("key")
    assert len(proxy.requests) == 3


@pytest.mark.parametrize("settings, message", [
    ({"store": "s3://absent"}, "usage: .*s3://absent/shop/key(?s:.*)Create the bucket"),
    ({"env": {"AWS_SECRET_ACCESS_KEY": "wrong"}}, "failed: .*SignatureDoesNotMatch"),
    ({"endpoint": "127.0.0.1:9000"}, "usage: (?s:.*)http://host:port"),
    ({"region": "US East"}, "usage: .*as an AWS region"),
    ({"kms_key": "key\r\nx-other: 1"}, "usage: .*line break"),
])
def test_wrong_settings_are_explained(make_bucket, settings, message):
    with pytest.raises(Failure, match=message):
        make_bucket(**settings).put("key")


@pytest.mark.parametrize("redirect", [
    answer("<Error><Code>PermanentRedirect</Code></Error>", 301,
           **{"x-amz-bucket-region": "eu-west-1"}),
    answer("<Error><Code>AuthorizationHeaderMalformed</Code><Region>eu-west-1</Region></Error>",
           400)])
def test_a_region_redirect_is_followed_and_remembered(store, proxy, redirect):
    proxy.on(redirect)
    assert store.locate(key="key")["region"] == "eu-west-1"
    store.put("key")
    assert [request.headers["Authorization"].split("/")[2] for request in proxy.requests] == [
        "us-east-1", "eu-west-1", "eu-west-1"]


def test_addresses_on_aws(make_driver):
    driver = make_driver()
    for region, bucket, url in [
            ("eu-west-1", "plain", "plain.s3.eu-west-1.amazonaws.com"),
            ("eu-west-1", "with.dot", "s3.eu-west-1.amazonaws.com/with.dot"),
            ("cn-north-1", "plain", "plain.s3.cn-north-1.amazonaws.com.cn")]:
        assert driver.address(service="s3", region=region, bucket=bucket)["url"] == f"https://{url}"


def test_objects_are_encrypted_with_the_kms_key(make_driver, sqs, folder):
    client = sqs.client_for("s3")
    client.create_bucket(Bucket=(bucket := folder.replace("_", "-")))
    store = make_driver(store=f"s3://{bucket}", endpoint=sqs.endpoint, kms_key="alias/transfer")
    store.put("key")
    head = client.head_object(Bucket=bucket, Key="shop/key")
    assert (head["ServerSideEncryption"], head["SSEKMSKeyId"]) == ("aws:kms", "alias/transfer")


def test_a_store_can_be_rooted_at_any_folder(store, make_bucket, s3, folder):
    store.put("rows.csv", b"1")
    assert make_bucket(store=f"s3://{s3.bucket}", pipeline=None).read(
        f"{folder}/shop/rows.csv") == b"1"
    assert make_bucket(store=f"s3://{s3.bucket}/{folder}/shop/", pipeline=None).listed() == [
        "rows.csv"]


def test_a_signal_ends_a_stalled_transfer_but_allows_a_last_write(store, proxy, cleanup):
    release = threading.Event()
    cleanup.callback(release.set)
    rule = proxy.on(faults.stall(release), "GET")
    store.begin("get", key="key")
    wait_until(lambda: rule.hits)
    store.child.send_signal(signal.SIGTERM)
    with pytest.raises(Failure, match="^stopped"):
        store.finish()
    store.put("status", b"done")
    assert store.read("status") == b"done"


@pytest.mark.long
def test_a_silent_server_times_out(make_bucket, proxy, cleanup):
    release = threading.Event()
    cleanup.callback(release.set)
    proxy.on(faults.stall(release))
    store = make_bucket()
    assert store.listed() == [] and "trying again" in store.log


def test_certificates_are_verified(make_bucket, proxy, tmp_path):
    pem = tmp_path / "server.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test",
                    "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", pem],
                   check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    proxy.get_request = lambda: (context.wrap_socket(proxy.socket.accept()[0], True), None)
    for host, env in (("127.0.0.1", {}), ("localhost", {"AWS_CA_BUNDLE": pem})):
        with pytest.raises(Failure, match="failed: (?s:.*)AWS_CA_BUNDLE"):
            make_bucket(endpoint=f"https://{host}:{proxy.port}", env=env).put("key")
    store = make_bucket(endpoint=f"https://127.0.0.1:{proxy.port}", env={"AWS_CA_BUNDLE": pem})
    store.put("key", DATA)
    assert store.read("key") == DATA


@pytest.mark.parametrize("ignored", ["If-None-Match", "If-Match"])
def test_a_server_that_ignores_conditions_is_refused(store, proxy, ignored):
    proxy.on(lambda request: Response(200) if ignored in request.headers else request.forward(),
             "PUT", times=None)
    [problem] = store.problems()
    assert f"ignores {ignored}" in problem
    with pytest.raises(Failure, match=f"usage: .*ignores {ignored}"):
        store.put_if("batch", b"1")
    assert store.listed() == []


def test_check_lists_every_missing_action(store, proxy):
    proxy.on(faults.fail(403, "AccessDenied"), times=None)
    assert [re.search(r"action (s3:\w+)", problem)[1] for problem in store.problems()] == [
        "s3:ListBucket", "s3:PutObject", "s3:DeleteObject"]


def test_check_sees_a_wrong_clock(store, proxy):
    earlier = email.utils.formatdate(time.time() - 630, usegmt=True)
    proxy.on(answer("<ListBucketResult/>", Date=earlier))
    [problem] = store.problems()
    assert "10 minutes ahead" in problem


def test_check_finds_lifecycle_rules_that_would_take_batches(make_driver, sqs, folder):
    def rule(name, prefix="", **parts):
        return {"ID": name, "Status": "Enabled", "Filter": {"Prefix": prefix}} | parts
    expire = {"Expiration": {"Days": 7}}
    client = sqs.client_for("s3")
    client.create_bucket(Bucket=(bucket := folder.replace("_", "-")))
    client.put_bucket_lifecycle_configuration(Bucket=bucket, LifecycleConfiguration={"Rules": [
        rule("all", **expire), rule("inside", "in/shop/batches/", **expire),
        rule("cold", "in", Transitions=[{"Days": 30, "StorageClass": "GLACIER"}]),
        rule("elsewhere", "in/shop2/", **expire), rule("off", Status="Disabled", **expire),
        rule("tagged", Filter={"Tag": {"Key": "a", "Value": "b"}}, **expire),
        rule("uploads", AbortIncompleteMultipartUpload={"DaysAfterInitiation": 1}),
        rule("versions", NoncurrentVersionExpiration={"NoncurrentDays": 1})]})
    problems = make_driver(store=f"s3://{bucket}/in", endpoint=sqs.endpoint).problems()
    assert [problem.split('"')[1] for problem in problems] == ["all", "inside", "cold"]
