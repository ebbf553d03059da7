"""Every kind of request that is sent must carry the signature that botocore gives it."""

import hashlib
import re

import pytest
from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from support.driver import Failure, answer
from support.services import ACCESS_KEY, SECRET_KEY

NAMES = ["plain", "a b", "a+b=c&d", "ü/日本語", "~-_.!*'();:@$,?#[]", "100%25", "a\\b\"c"]


@pytest.mark.parametrize("token", [None, "to/ken+="])
@pytest.mark.parametrize("path", ["", "/base%20path/"])
def test_signatures_equal_botocores(make_driver, mock, token, path):
    mock.on(answer("", 403), times=None)
    driver = make_driver(
        env={"AWS_SESSION_TOKEN": token, "AWS_ENDPOINT_URL": mock.endpoint + path},
        store="s3://bucket/a folder", queue="https://sqs.eu-west-1.amazonaws.com/1/queue",
        region="ap-south-1", kms_key=" two  blanks ")
    calls = [("send", {"body": "ü"}), ("login", {"cluster": "c", "user": "a b+c"}),
             ("login", {"workgroup": "w"})]
    for name in NAMES:
        calls += [("put", {"key": name, "data": "AAEC"}), ("get", {"key": name}),
                  ("list", {"prefix": name, "after": name}), ("remove", {"keys": [name]})]
    for call, arguments in calls:
        with pytest.raises(Failure, match="403"):
            driver.call(call, **arguments)
    assert len(mock.requests) == len(calls)

    scopes = set()
    for sent in mock.requests:
        region, service, names, signature = re.fullmatch(
            rf"AWS4-HMAC-SHA256 Credential={ACCESS_KEY}/\d{{8}}/(.*)/(.*)/aws4_request, "
            r"SignedHeaders=(.*), Signature=(.*)", sent.headers["Authorization"]).groups()
        scopes.add((service, region))
        signed = {name: sent.headers[name] for name in names.split(";")}
        assert {name for name in map(str.lower, sent.headers) if "x-amz" in name} <= set(signed)
        assert signed.get("x-amz-security-token") == token
        if service == "s3":
            assert signed["x-amz-content-sha256"] == hashlib.sha256(sent.body).hexdigest()
        request = AWSRequest(sent.method, mock.endpoint + sent.path, signed, sent.body)
        request.context["timestamp"] = signed["x-amz-date"]
        signer = (S3SigV4Auth if service == "s3" else SigV4Auth)(
            Credentials(ACCESS_KEY, SECRET_KEY), service, region)
        text = signer.string_to_sign(request, signer.canonical_request(request))
        assert signature == signer.signature(text, request), sent.label
    assert scopes == {("s3", "ap-south-1"), ("sqs", "eu-west-1"), ("redshift", "us-east-1"),
                      ("redshift-serverless", "us-east-1")}
