"""One database serves all the rules, and is emptied after each."""

import uuid

import pytest
from support.database import StandinDatabase


@pytest.fixture(scope="session")
def shared_warehouse(standins):
    standin = standins()
    backend = standin.backend.create_database()
    with StandinDatabase(standin, backend) as database:
        yield database
    standin.backend.drop_database(backend)


@pytest.fixture
def warehouse(shared_warehouse):
    yield shared_warehouse
    shared_warehouse.sql("ROLLBACK")
    shared_warehouse.backend.sql(
        "DROP SCHEMA IF EXISTS public, other CASCADE; CREATE SCHEMA public;"
        "GRANT ALL ON SCHEMA public TO PUBLIC")


class Folder:
    """A fresh prefix in the bucket."""

    def __init__(self, s3):
        self.client, self.bucket, self.prefix = s3.client, s3.bucket, f"{uuid.uuid4().hex}/"
        self.url = f"s3://{self.bucket}/{self.prefix}"

    def put(self, name, data):
        self.client.put_object(Bucket=self.bucket, Key=self.prefix + name, Body=data)
        return self.url + name

    def get(self, name):
        return self.client.get_object(Bucket=self.bucket, Key=self.prefix + name)["Body"].read()

    def names(self):
        listed = self.client.list_objects_v2(Bucket=self.bucket, Prefix=self.prefix)
        return [item["Key"].removeprefix(self.prefix) for item in listed.get("Contents", [])]


@pytest.fixture
def folder(s3):
    return Folder(s3)
