"""A test's own view of a pipeline's folder and queue. Keys are relative to the folder."""

import json


class Store:
    def batch_keys(self):
        return self.keys("batches/")

    def batches(self):
        return [json.loads(self.read(key))["batch"] for key in self.batch_keys()]

    def data_files(self):
        return [key for key in self.keys("data/") if key.endswith(".zst")]


class DirectoryStore(Store):
    def __init__(self, root, pipeline):
        self.folder = root / pipeline
        self.settings = {"url": str(root)}
        self.env = {}

    def keys(self, prefix=""):
        names = (str((folder / name).relative_to(self.folder))
                 for folder, _, files in self.folder.walk() for name in files)
        return sorted(name for name in names if name.startswith(prefix))

    def read(self, key):
        return (self.folder / key).read_bytes()

    def write(self, key, data):
        (self.folder / key).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / key).write_bytes(data)

    def delete(self, key):
        (self.folder / key).unlink()


class S3Store(Store):
    def __init__(self, s3, root, pipeline):
        self.client, self.bucket, self.env = s3.client, s3.bucket, s3.env
        self.folder = f"{s3.prefix}{root}/{pipeline}/"
        self.settings = {"url": f"s3://{s3.bucket}/{s3.prefix}{root}", "endpoint": s3.endpoint,
                         "region": s3.region}

    def keys(self, prefix=""):
        pages = self.client.get_paginator("list_objects_v2").paginate(
            Bucket=self.bucket, Prefix=self.folder + prefix)
        return [entry["Key"].removeprefix(self.folder)
                for page in pages for entry in page.get("Contents", [])]

    def read(self, key):
        return self.client.get_object(Bucket=self.bucket, Key=self.folder + key)["Body"].read()

    def write(self, key, data):
        self.client.put_object(Bucket=self.bucket, Key=self.folder + key, Body=data)

    def delete(self, key):
        self.client.delete_object(Bucket=self.bucket, Key=self.folder + key)


class Queue:
    def __init__(self, sqs, name, fifo=False):
        self.client, self.fifo, self._sent = sqs.client, fifo, 0
        self.url = self.client.create_queue(
            QueueName=name + (".fifo" if fifo else ""),
            Attributes={"FifoQueue": "true"} if fifo else {})["QueueUrl"]
        self.settings = {"url": self.url, "endpoint": sqs.endpoint,
                         "region": self.client.meta.region_name}

    def count(self):
        """Visible and invisible messages together."""
        names = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
        found = self.client.get_queue_attributes(QueueUrl=self.url, AttributeNames=names)
        return sum(int(found["Attributes"][name]) for name in names)

    def send(self, body):
        self._sent += 1
        order = {"MessageGroupId": "test", "MessageDeduplicationId": f"test-{self._sent}"}
        self.client.send_message(QueueUrl=self.url, MessageBody=body,
                                 **(order if self.fifo else {}))

    def take(self):
        """Removes the visible messages and returns their bodies."""
        bodies = []
        while messages := self.client.receive_message(
                QueueUrl=self.url, MaxNumberOfMessages=10).get("Messages"):
            for message in messages:
                bodies.append(message["Body"])
                self.client.delete_message(QueueUrl=self.url,
                                           ReceiptHandle=message["ReceiptHandle"])
        return bodies
