"""The two ways to ask a Prometheus."""

from functools import partial
from urllib.parse import unquote

import urllib3

from gpu_platform.cluster.client import Client
from gpu_platform.cluster.objects import Object, namespace_of
from gpu_platform.cluster.redact_text import redact_text
from gpu_platform.cluster.transport import ApiError
from gpu_platform.commands.status.idle import Ask
from gpu_platform.core.findings import CannotRunError


def at_url(url: str) -> Ask:
    def ask(query: str) -> bytes:
        try:
            address = urllib3.util.parse_url(url)
            headers = urllib3.make_headers(basic_auth=address.auth and unquote(address.auth))
            path = f"{address._replace(auth=None).url.rstrip('/')}/api/v1/query"
            return urllib3.request(
                "GET", path, fields={"query": query}, headers=headers, timeout=120, retries=False
            ).data
        except urllib3.exceptions.HTTPError as problem:
            cause = f"Cannot reach Prometheus at {redact_text(url)} ({type(problem).__name__})."
            raise CannotRunError(f"{cause} Check the address, or leave it out to go through the cluster.") from None

    return ask


def in_cluster(client: Client | None, servers: list[Object]) -> Ask:
    """The Prometheus operator puts the Service `prometheus-operated` beside each Prometheus."""
    if not (client and servers):
        raise CannotRunError(
            "--idle needs a Prometheus, and none was found to ask. Give its address with --prometheus URL."
        )
    proxy = partial(client.through_service, namespace_of(servers[0]), "prometheus-operated:9090", "/api/v1/query")

    def ask(query: str) -> bytes:
        try:
            return proxy({"query": query})
        except ApiError as refusal:
            fix = "Grant `get` on services/proxy, or give its address with --prometheus URL."
            raise CannotRunError(f"Cannot ask the cluster's Prometheus: {refusal.message.rstrip('.')}. {fix}") from None

    return ask
