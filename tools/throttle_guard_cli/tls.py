"""Reads the certificate authorities once. botocore reads them for each connection, at about 20 ms of processor time.

Nothing about verification changes: botocore still names the file, and urllib3 still checks the chain and the host.
"""

from contextlib import suppress
from functools import cache
from ssl import SSLContext
from threading import Lock
from typing import Any

from botocore.httpsession import create_urllib3_context


def share_context(client: Any, ca_bundle: str | None) -> None:
    """botocore has no setting for this. If its insides change, the client keeps its own context and is only slower."""
    with suppress(AttributeError):
        client._endpoint.http_session._manager.connection_pool_kw["ssl_context"] = _context(ca_bundle)


@cache
def _context(ca_bundle: str | None) -> SSLContext:
    """One for each `ca_bundle`, so that no profile trusts another's authorities."""
    context: SSLContext = create_urllib3_context()
    load, lock = cache(context.load_verify_locations), Lock()

    def load_once(*locations: Any, **named: Any) -> None:
        with lock:
            load(*locations, **named)

    context.load_verify_locations = load_once  # type: ignore[method-assign]
    return context
