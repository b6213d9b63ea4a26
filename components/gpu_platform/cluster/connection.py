"""Connection pools for a kubeconfig's `cluster` entry: TLS and proxies."""

import os
import ssl
import tempfile
from contextlib import suppress
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3

from gpu_platform.cluster.kubeconfig import Access, Entry
from gpu_platform.cluster.login import inline_or_file
from gpu_platform.core.findings import CannotRunError

CONNECTIONS = 8
"""How many requests are worth sending at once."""


class _UncheckedOnPurpose:
    """Keeps urllib3 from warning at every request, without turning its warnings off for the whole process."""

    is_verified = property(lambda self: True, lambda self, value: None)


def pool(access: Access, key_pair: bytes | None) -> urllib3.PoolManager:
    options: dict[str, Any] = {"maxsize": CONNECTIONS, "block": True, "retries": False}
    if access.server.startswith("https:"):
        context = _tls(access.cluster, key_pair)
        options |= {"ssl_context": context, "cert_reqs": context.verify_mode}
        if name := access.cluster.get("tls-server-name"):
            options["server_hostname"] = name
    manager = _through(access.cluster.get("proxy-url") or proxy_from_environment(access.server), options)
    if access.cluster.get("insecure-skip-tls-verify") is True:
        host = manager.connection_from_url(access.server)
        host.ConnectionCls = type("Connection", (_UncheckedOnPurpose, host.ConnectionCls), {})
    return manager


def _through(proxy: str | None, options: dict[str, Any]) -> urllib3.PoolManager:
    if not proxy:
        return urllib3.PoolManager(**options)
    if proxy.startswith("socks"):
        from urllib3.contrib.socks import SOCKSProxyManager

        # kubectl has the proxy look the name up, which a private cluster needs.
        return SOCKSProxyManager(proxy.replace("socks5:", "socks5h:", 1), **options)
    url = proxy if "://" in proxy else f"http://{proxy}"
    login = urllib3.util.parse_url(url).auth
    headers = urllib3.make_headers(proxy_basic_auth=unquote(login)) if login else None
    return urllib3.ProxyManager(url, proxy_headers=headers, **options)


def _tls(cluster: Entry, key_pair: bytes | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # As in kubectl, an intermediate CA may be the trusted one.
    try:
        if cluster.get("insecure-skip-tls-verify") is True:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        elif authority := inline_or_file(cluster, "certificate-authority"):
            context.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
        else:
            context.load_default_certs()
        if key_pair:
            with tempfile.TemporaryDirectory() as private:  # `ssl` loads keys from files only.
                (file := Path(private, "client.pem")).write_bytes(key_pair)
                context.load_cert_chain(file, password="")
    except (ssl.SSLError, ValueError):
        raise CannotRunError("A certificate or key in the kubeconfig is damaged. Get a fresh kubeconfig.") from None
    return context


def proxy_from_environment(server: str) -> str | None:
    """As in kubectl: never for loopback, and NO_PROXY may hold domains, addresses and CIDR ranges."""
    url = urlsplit(server)
    host = url.hostname or ""
    exempt = ["localhost", "127.0.0.0/8", "::1", *_variable("NO_PROXY").lower().replace(",", " ").split()]
    if any(_covers(entry.removesuffix(f":{url.port or 443}"), host) for entry in exempt):
        return None
    return _variable(f"{url.scheme.upper()}_PROXY") or None


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _covers(entry: str, host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry, strict=False)
    return entry in ("*", host) or host.endswith(f".{entry.lstrip('*.')}")
