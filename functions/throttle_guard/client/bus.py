"""The guard's bus in one account and Region."""

from __future__ import annotations

import uuid
from functools import cached_property
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import botocore.session
from botocore.config import Config

from throttle_guard.client.log import warn_once
from throttle_guard.client.reporter import Report, put_reports

if TYPE_CHECKING:
    from mypy_boto3_events import EventBridgeClient

TIMEOUT_SECONDS = 2
_INHERITED_SETTINGS = ("region_name", "proxies", "proxies_config", "use_fips_endpoint", "use_dualstack_endpoint")


class Bus:
    """Sends reports with the DynamoDB client's credentials. Its own clients are made on first use, which is rare."""

    def __init__(self, credentials: Any, dynamodb_config: Any, events_client: EventBridgeClient | None) -> None:
        self.credentials = credentials
        self._settings = {name: getattr(dynamodb_config, name) for name in _INHERITED_SETTINGS}
        self._given_client = events_client
        self._own_client: EventBridgeClient | None = None
        self._own_access_key: str | None = None
        self._sender_id = uuid.uuid4().hex

    def send(self, reports: list[Report]) -> None:
        local = [report._replace(table=name) for report in reports if (name := self._local_name(report.table))]
        if local:
            put_reports(self._given_client or self._events_client(), self._sender_id, local)

    def _events_client(self) -> EventBridgeClient:
        # A client keeps the credentials that it was made with, so new keys need a new client.
        access_key = self.credentials and self.credentials.access_key
        if self._own_client is None or access_key != self._own_access_key:
            self._own_client, self._own_access_key = self._client("events"), access_key
        return self._own_client

    def _local_name(self, table: str) -> str | None:
        """The table's name. None for an ARN of another account or Region, which would pass for a local table."""
        if not table.startswith("arn:"):
            return table
        _, _, _, region, account, resource = table.split(":", 5)
        try:
            if region == self._settings["region_name"] and account == self._account:
                return resource.removeprefix("table/")
            warn_once("does not report tables of another account or Region", table)
        except Exception as error:
            warn_once("could not learn its account from STS, so it does not report tables given by ARN", error)
        return None

    @cached_property
    def _account(self) -> str:
        return str(self.credentials.account_id or self._client("sts").get_caller_identity()["Account"])

    def _client(self, service: str) -> Any:
        # A session of our own, because sessions are not thread-safe. It is given the credentials object itself,
        # not a copy of its keys, so that they go on being refreshed.
        session = botocore.session.Session()
        session.register_component("credential_provider", SimpleNamespace(load_credentials=lambda: self.credentials))
        config = Config(
            connect_timeout=TIMEOUT_SECONDS,
            read_timeout=TIMEOUT_SECONDS,
            retries={"mode": "standard", "total_max_attempts": 2},
            **self._settings,
        )
        return session.create_client(service, config=config)
