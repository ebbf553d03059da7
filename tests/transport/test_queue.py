"""SQS and the job message, against moto behind the proxy."""

import json
import re
import signal

import pytest

from support import proxy as faults
from support.driver import Failure, answer
from support.process import wait_until


@pytest.fixture
def proxy(sqs, make_http_proxy):
    return make_http_proxy(sqs.endpoint)


@pytest.fixture
def make_queue(make_driver, proxy, sqs, folder):
    def make(fifo=False):
        url = sqs.client.create_queue(QueueName=folder + ".fifo" * fifo,
                                      Attributes={"FifoQueue": "true"} if fifo else {})["QueueUrl"]
        return make_driver(queue=url, endpoint=proxy.endpoint)
    return make


@pytest.fixture
def queue(make_queue):
    return make_queue()


def drain(queue):
    messages = []
    while more := queue.receive()["messages"]:
        messages += more
    return messages


def bodies(messages):
    return sorted(message["body"] for message in messages)


def test_messages_are_held_released_and_deleted_in_any_number(queue):
    sent = sorted(f'{number} "ü" \\u0000 <&>\n' for number in range(23))
    for body in sent:
        queue.send(body=body)
    held = drain(queue)
    assert bodies(held) == sent
    queue.settle(messages=held, hide=0)
    held = drain(queue)
    assert bodies(held) == sent
    queue.settle(messages=held + [{"receipt": "stale"}])
    queue.settle(messages=held, hide=0)
    assert drain(queue) == []


@pytest.mark.parametrize("unique", [None, "batch-1", "not plain ü" * 20])
def test_a_fifo_message_whose_reply_was_lost_arrives_once(make_queue, proxy, unique):
    queue = make_queue(fifo=True)
    proxy.on(faults.drop_reply, "SendMessage")
    queue.send(body="once", group="a group", unique=unique)
    assert bodies(drain(queue)) == ["once"]
    first, second = (json.loads(request.body) for request in proxy.seen("SendMessage"))
    assert first == second and re.fullmatch("[!-~]{1,128}", first["MessageDeduplicationId"])


@pytest.mark.parametrize("fault", [
    faults.reset, faults.fail(), faults.fail(403, "com.amazonaws.sqs#RequestThrottled"),
    faults.fail(200, "InternalError"), faults.fail(400, "OverLimit"), answer('{"Messages": [')])
def test_every_call_rides_out_a_passing_fault(queue, proxy, fault):
    rules = [proxy.on(fault, call, times=2) for call in ("Send", "Receive", "Change", "Delete")]
    queue.send(body="x")
    queue.settle(messages=drain(queue), hide=0)
    held = drain(queue)
    queue.settle(messages=held)
    assert bodies(held) == ["x"] and [rule.hits for rule in rules] == [2] * 4


def test_an_entry_that_fails_under_status_200_is_tried_again(queue, proxy):
    queue.send(body="x")
    held = drain(queue)
    proxy.on(answer({"Failed": [{"Id": "0", "Code": "InternalError", "SenderFault": False}]}))
    queue.settle(messages=held, hide=0)
    assert bodies(drain(queue)) == ["x"]


def test_a_signal_ends_a_long_poll(queue, proxy):
    queue.begin("receive", wait=20)
    wait_until(lambda: proxy.seen("Receive"))
    queue.child.send_signal(signal.SIGTERM)
    with pytest.raises(Failure, match="^stopped"):
        queue.finish()


def test_a_missing_queue_is_named(make_driver, sqs):
    queue = make_driver(queue=f"{sqs.endpoint}/123456789012/absent", endpoint=sqs.endpoint)
    with pytest.raises(Failure, match="usage: .*/absent(?s:.*)Create the queue"):
        queue.send(body="x")
    assert len(queue.problems()) == 1
    with pytest.raises(Failure, match="usage: .*as a queue URL"):
        make_driver(queue="arn:aws:sqs:us-east-1:123456789012:shop").send(body="x")


@pytest.mark.parametrize("fifo", [False, True])
def test_check_neither_sends_nor_takes(make_queue, fifo):
    queue = make_queue(fifo)
    queue.send(body="waiting")
    assert queue.problems() == queue.problems(importer=True) == []
    assert bodies(drain(queue)) == ["waiting"]


def test_check_lists_every_missing_action(queue, proxy):
    proxy.on(faults.fail(403, "com.amazon.coral.service#AccessDeniedException"), times=None)
    problems = queue.problems() + queue.problems(importer=True)
    assert [re.search(r"action sqs:(\w+)", problem)[1] for problem in problems] == [
        "SendMessage", "ReceiveMessage", "ChangeMessageVisibility", "DeleteMessage"]


def test_the_job_message(queue):
    queue.notify(batch=42, manifests=["s3://b/1.json", "s3://b/2.json"], tables=['public."a"'])
    assert json.loads(drain(queue)[0]["body"]) == {
        "group": "Analytics", "project": "Warehouse", "version": "default",
        "environment": "Production", "job": "After load",
        "variables": {"pipeline": "shop", "batch_id": "42", "tables": 'public."a"',
                      "manifests": "s3://b/1.json,s3://b/2.json"}}


def test_a_list_too_long_for_a_job_message_is_left_empty(queue):
    queue.notify(batch=1, manifests=["s3://b/" + "x" * 100] * 3000, tables=["t"])
    variables = json.loads(drain(queue)[0]["body"])["variables"]
    assert (variables["manifests"], variables["tables"]) == ("", "t")
    assert "too many manifests" in queue.log
