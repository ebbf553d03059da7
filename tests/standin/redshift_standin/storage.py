"""S3, as one COPY or UNLOAD sees it. Only an endpoint named in the environment is ever used."""

from __future__ import annotations

import functools
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TYPE_CHECKING

from . import options
from .errors import SqlError

if TYPE_CHECKING:
    from .session import Session

_creating = threading.Lock()


@functools.lru_cache(maxsize=16)
def _client(keys: tuple) -> Any:
    # Imported late, as it takes longer than all the rest of the start-up.
    import botocore.config
    import botocore.session
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    if not endpoint or not keys[0] or not keys[1]:
        raise SqlError("XX000", "the stand-in needs AWS_ENDPOINT_URL_S3, AWS_ACCESS_KEY_ID and "
                       "AWS_SECRET_ACCESS_KEY in its environment")
    config = botocore.config.Config(s3={"addressing_style": "path"}, retries={"max_attempts": 2},
                                    proxies={}, defaults_mode="legacy")
    return botocore.session.Session().create_client(
        "s3", os.environ.get("AWS_REGION", "us-east-1"), endpoint_url=endpoint, config=config,
        aws_access_key_id=keys[0], aws_secret_access_key=keys[1], aws_session_token=keys[2])


@contextmanager
def _reported() -> Iterator[None]:
    from botocore.exceptions import BotoCoreError, ClientError
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise SqlError("XX000", f"S3ServiceException:{error}") from None


class Storage:
    def __init__(self, session: Session, found: dict) -> None:
        self.session, self.checked = session, set()
        self.region = found.get("region", session.options.region)
        keys = options.keys(found) or tuple(map(os.environ.get, (
            "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")))
        with _creating:
            self.client = _client(keys)

    def _locate(self, url: str) -> dict:
        match = re.fullmatch(r"s3://([^/]+)/?(.*)", url, re.S)
        if not match or match[1].endswith("-s3alias"):
            raise SqlError("XX000", f"Invalid S3 URL: {url}")
        if match[1] not in self.checked:
            if self.session.control.bucket_region(match[1]) not in (None, self.region):
                raise SqlError("XX000", "S3ServiceException:The bucket you are attempting to "
                               "access must be addressed using the specified endpoint.,"
                               "Status 301,Error PermanentRedirect")
            self.checked.add(match[1])
        return {"Bucket": match[1], "Key": match[2]}

    def list(self, url: str) -> list[str]:
        bucket, prefix = self._locate(url).values()
        with _reported():
            pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=bucket,
                                                                          Prefix=prefix)
            return [f"s3://{bucket}/{item['Key']}" for page in pages
                    for item in page.get("Contents", [])]

    def get(self, url: str) -> bytes | None:
        """The object's bytes, or None if it is absent."""
        place = self._locate(url)
        if "//" in place["Key"]:
            return None  # Some servers would merge the slashes, or refuse the key.
        with _reported():
            try:
                return self.client.get_object(**place)["Body"].read()
            except self.client.exceptions.NoSuchKey:
                return None

    def put(self, url: str, data: bytes, metadata: dict) -> None:
        with _reported():
            self.client.put_object(**self._locate(url), Body=data, Metadata=metadata)

    def delete(self, url: str) -> None:
        with _reported():
            self.client.delete_object(**self._locate(url))
