"""A table's `batch_size`: a sample is a call, and a throttle event is an item."""

import pytest

from tests.sim.cloudwatch import by_minute


@pytest.fixture
def batched(orders):
    """One minute in which 500 of 800 items a second are written, at 2 units each, and 40 items a second are read."""

    def play(batch_size, retries=0):
        load = f"units_per_request = 2, batch_size = {batch_size}, retries = {retries}, traffic = [[0, 800]]"
        toml = f"write = {{ maximum = 1000, {load} }}\nread = {{ traffic = [[0, 40], [1, 40], [1, 0]] }}"
        return orders("on-demand", toml, metric_lag_seconds=0).run(1)

    return play


@pytest.mark.parametrize("batch_size", [1, 10, 25])
def test_a_sample_is_a_call_and_the_units_are_the_same(batched, batch_size):
    simulation = batched(batch_size)
    assert by_minute(simulation, "ConsumedWriteCapacityUnits", "SampleCount") == {0: 500 / batch_size * 60}
    assert by_minute(simulation, "ConsumedWriteCapacityUnits") == {0: 500 * 2 * 60}
    assert simulation.result()["throttled_units"] == 300 * 2 * 60


@pytest.mark.parametrize("retries", [0, 9])
def test_a_throttle_event_is_an_attempt_at_an_item(batched, retries):
    assert by_minute(batched(25, retries), "WriteThrottleEvents") == {0: 300 * (1 + retries) * 60}


@pytest.mark.parametrize(
    ("batch_size", "operation", "points"),
    [
        (25, "BatchWriteItem", {0: 500 / 25 * 60}),
        (25, "PutItem", {}),
        (1, "BatchWriteItem", {}),
        (1, "PutItem", {0: 500 * 60}),
        (25, "GetItem", {0: 40 * 60}),
        (25, "BatchGetItem", {}),
    ],
)
def test_successful_request_latency_has_samples_by_operation(batched, batch_size, operation, points):
    assert by_minute(batched(batch_size), "SuccessfulRequestLatency", "SampleCount", Operation=operation) == points


def test_successful_request_latency_has_no_point_for_a_minute_without_calls(batched):
    points = by_minute(batched(1).run(3), "SuccessfulRequestLatency", "SampleCount", Operation="GetItem")
    assert list(points) == [0]
