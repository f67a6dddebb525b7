"""CloudFormation gets one response, whatever becomes of the work."""

import time

import pytest

from tests.custom_resources import cloudformation, invocation
from tests.infra.ministack import eventually
from throttle_guard.handlers.custom_resource import RESPONSE_SECONDS, responding


def test_the_response_is_sent_again_after_a_server_error():
    with (
        cloudformation("Delete", statuses=[503, 500]) as (event, responses),
        responding(event, invocation(time.time), "physical"),
    ):
        assert responses == []

    assert responses == [
        {
            "Status": "SUCCESS",
            "PhysicalResourceId": "physical",
            "StackId": "stack",
            "RequestId": "request",
            "LogicalResourceId": "resource",
        }
    ]


def test_a_refused_response_fails_the_invocation_so_that_lambda_tries_again():
    with (
        cloudformation("Create", statuses=[403]) as (event, _),
        pytest.raises(ConnectionError, match="403"),
        responding(event, invocation(time.time), "physical"),
    ):
        pass


def test_an_error_fails_a_create_with_a_reason_that_fits_the_response():
    with cloudformation("Create") as (event, responses), responding(event, invocation(time.time), "physical"):
        raise ValueError("too long " * 1000)

    (response,) = responses
    assert response["Status"] == "FAILED"
    assert response["Reason"].startswith("too long")
    assert len(str(response)) < 4096


@pytest.mark.parametrize(("request_type", "status"), [("Create", "FAILED"), ("Delete", "SUCCESS")])
def test_work_that_hangs_is_answered_for_before_lambdas_timeout(request_type, status):
    nearly_out_of_time = invocation(time.time, timeout_seconds=RESPONSE_SECONDS + 0.1)
    with cloudformation(request_type) as (event, responses), responding(event, nearly_out_of_time, "physical"):
        eventually(lambda: responses, seconds=10)

    assert [response["Status"] for response in responses] == [status]
