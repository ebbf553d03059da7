"""MinIO for S3, moto for SQS and the rest of AWS, and the Redshift stand-in."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import boto3
from botocore.config import Config

from .database import Session
from .process import ROOT, Process, clean_environment, free_port, port_is_open

REGION = "us-east-1"
ACCESS_KEY = "redferry-test-key"
SECRET_KEY = "redferry-test-secret"
KEYS = {"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_REGION": REGION, "AWS_DEFAULT_REGION": REGION}
TOOLS = Path(sys.executable).parent


class Service:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="redferry-service-"))
        self.port = free_port()
        self.endpoint = f"http://127.0.0.1:{self.port}"
        self.env = KEYS | {"AWS_ENDPOINT_URL": self.endpoint}

    def launch(self, command, env):
        self.process = Process(command, self.folder / "server", clean_environment() | env)
        self.process.wait_until(lambda: port_is_open(self.port), "start-up")

    def client_for(self, service, endpoint=None):
        return boto3.client(
            service, endpoint_url=endpoint or self.endpoint, region_name=REGION,
            aws_access_key_id=ACCESS_KEY, aws_secret_access_key=SECRET_KEY,
            config=Config(proxies={}, retries={"max_attempts": 10, "mode": "standard"}))

    def close(self):
        self.process.kill()
        shutil.rmtree(self.folder, ignore_errors=True)


class Minio(Service):
    def __init__(self):
        super().__init__()
        self.launch(
            [TOOLS / "minio", "server", "--quiet", "--address", f"127.0.0.1:{self.port}",
             self.folder / "data"],
            {"MINIO_ROOT_USER": ACCESS_KEY, "MINIO_ROOT_PASSWORD": SECRET_KEY,
             "MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CALLHOME_ENABLE": "off",
             "HOME": str(self.folder)})
        self.client = self.client_for("s3")
        self.bucket, self.prefix, self.region = "transfer", "", REGION
        self.client.create_bucket(Bucket=self.bucket)


class RealBucket:
    """The bucket that REDFERRY_TEST_S3_URL names, reached with the caller's own AWS variables."""

    def __init__(self, url):
        self.bucket, _, prefix = url.removeprefix("s3://").partition("/")
        self.prefix = f"{prefix.strip('/')}/".lstrip("/")
        self.client = boto3.client("s3")
        self.endpoint, self.region = None, self.client.meta.region_name
        self.env = {name: value for name, value in os.environ.items()
                    if name.startswith("AWS_") or name == "HOME"}


class Moto(Service):
    def __init__(self):
        super().__init__()
        self.launch([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", self.port], KEYS)
        self.client = self.client_for("sqs")


class Standin(Service):
    def __init__(self, backend, s3, *options):
        super().__init__()
        self.backend = backend
        self.log = self.folder / "statements.jsonl"
        self.log.touch()
        self.launch([sys.executable, ROOT / "tests/standin/serve", "--port", self.port,
                     "--backend", backend.url(), "--log", self.log, *options],
                    s3.env | {"AWS_ENDPOINT_URL_S3": s3.endpoint})
        # Whatever the stand-in installs in a database is then inherited by each new one.
        with Session(self.url("template1"), is_redshift=True) as first:
            first.sql("SELECT 1")

    def url(self, database, user="postgres", port=None):
        return f"postgresql://{user}@127.0.0.1:{port or self.port}/{database}"
