"""Listens to an aiobotocore client, which is also what aioboto3 makes, without blocking its event loop."""

import asyncio
from contextlib import suppress
from typing import Any

from botocore.credentials import Credentials

from throttle_guard.client.actions import Json
from throttle_guard.client.hook import Hook, read_attempt, warn_of_failure
from throttle_guard.client.sender import LAMBDA_WAIT_SECONDS, Sender


class AsyncHook(Hook):
    """Awaits the credentials and the report. Reports still leave on the sender's thread, which outlives the loop."""

    def _attempt_handler(self) -> Any:
        return self._on_async_attempt

    async def _on_async_attempt(
        self, parsed_response: Json | None, response_dict: Json, context: Json, **_: Any
    ) -> None:
        try:
            throttles, load = read_attempt(parsed_response, response_dict, context)
            if throttles or load:
                sender = self._sender_for(await self._copy_of_credentials())
                if sender.count(throttles, load):
                    await _wait_for_report(sender)
        except Exception as error:
            warn_of_failure(error)

    async def _copy_of_credentials(self) -> Credentials | None:
        """A frozen copy of the client's credentials, since only its event loop can read or refresh the original."""
        credentials = self._credentials()
        if credentials is None:
            return None
        keys = await credentials.get_frozen_credentials()
        return Credentials(keys.access_key, keys.secret_key, keys.token, account_id=keys.account_id)


async def _wait_for_report(sender: Sender) -> None:
    # The sender limits its own wait, but the application may be keeping all of the loop's worker threads busy.
    with suppress(TimeoutError):
        async with asyncio.timeout(LAMBDA_WAIT_SECONDS):
            await asyncio.to_thread(sender.wait_for_report)
