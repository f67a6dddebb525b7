"""boto3 clients, made on first use, with explicit timeouts and retries."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import boto3
from botocore.config import Config

if TYPE_CHECKING:
    from mypy_boto3_application_autoscaling import ApplicationAutoScalingClient
    from mypy_boto3_cloudwatch import CloudWatchClient
    from mypy_boto3_dynamodb import DynamoDBClient
    from mypy_boto3_events import EventBridgeClient
    from mypy_boto3_resourcegroupstaggingapi import ResourceGroupsTaggingAPIClient
    from mypy_boto3_service_quotas import ServiceQuotasClient
    from mypy_boto3_sns import SNSClient
    from mypy_boto3_sqs import SQSClient


class Clients:
    def __init__(self, session: boto3.Session, attempts: int = 3, region: str | None = None) -> None:
        self.session, self.region = session, region or session.region_name
        self._attempts = attempts
        self._elsewhere: dict[str, Clients] = {}
        self._config = Config(
            connect_timeout=2,
            read_timeout=8,
            retries={"mode": "standard", "total_max_attempts": attempts},
        )

    def in_region(self, region: str) -> Clients:
        """The same clients for another Region, with the same credentials."""
        if region == self.region:
            return self
        if region not in self._elsewhere:
            self._elsewhere[region] = Clients(self.session, self._attempts, region)
        return self._elsewhere[region]

    @cached_property
    def once(self) -> Clients:
        """Clients that never retry, for changes. A retry could overwrite a person's value, or hide a lost reply."""
        return Clients(self.session, attempts=1, region=self.region)

    @cached_property
    def dynamodb(self) -> DynamoDBClient:
        return self.session.client("dynamodb", self.region, config=self._config)

    @cached_property
    def cloudwatch(self) -> CloudWatchClient:
        return self.session.client("cloudwatch", self.region, config=self._config)

    @cached_property
    def scaling(self) -> ApplicationAutoScalingClient:
        return self.session.client("application-autoscaling", self.region, config=self._config)

    @cached_property
    def quotas(self) -> ServiceQuotasClient:
        return self.session.client("service-quotas", self.region, config=self._config)

    @cached_property
    def tagging(self) -> ResourceGroupsTaggingAPIClient:
        return self.session.client("resourcegroupstaggingapi", self.region, config=self._config)

    @cached_property
    def events(self) -> EventBridgeClient:
        return self.session.client("events", self.region, config=self._config)

    @cached_property
    def sns(self) -> SNSClient:
        return self.session.client("sns", self.region, config=self._config)

    @cached_property
    def sqs(self) -> SQSClient:
        return self.session.client("sqs", self.region, config=self._config)
