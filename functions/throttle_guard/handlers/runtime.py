"""What the handlers share: the context of this execution environment, its log and its metrics."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache

import boto3
from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit
from aws_lambda_powertools.utilities.typing import LambdaContext

from throttle_guard.context import Context, log
from throttle_guard.names import METRICS_NAMESPACE

logger = Logger(service=log.name)


@cache
def _deployed_context() -> Context:
    return Context.connect(boto3.Session(), os.environ)


@contextmanager
def invocation(lambda_context: LambdaContext, context: Context | None) -> Iterator[Context]:
    """Yield the context to work with, and emit its counts as metrics afterwards.

    Lambda passes no `context`. The simulator passes one that is wired to simulated AWS.
    """
    context = context or _deployed_context()
    logger.append_keys(function_request_id=lambda_context.aws_request_id)
    try:
        yield context
    finally:
        for (name, cause), count in context.counts.items():
            if cause:
                emit({name: count}, cause=cause)
        if plain := {name: count for (name, cause), count in context.counts.items() if not cause}:
            emit(plain)
        context.counts.clear()


def emit(values: Mapping[str, float], **dimensions: str) -> None:
    metrics = EphemeralMetrics(namespace=METRICS_NAMESPACE, service=log.name)
    for name, dimension in dimensions.items():
        metrics.add_dimension(name, dimension)
    for name, value in values.items():
        metrics.add_metric(name, MetricUnit.Count, value)
    metrics.flush_metrics()
