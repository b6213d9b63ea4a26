"""How the driver container reaches its packages, in a cluster with no direct way to the internet."""

import re
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator, Field

from gpu_platform.core.fields import MAY_BE_ENCRYPTED, MAY_BE_OUTPUT, InvalidError, Model, Text, matching
from gpu_platform.core.secrets import mark_credentials

FileName = Annotated[str, matching(r"[\w-][\w.-]*", "a file name", "`mirror.list` or `mirror.repo`")]


def _proxy_url(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/]+/?", url):  # The message leaves out the value, which may hold a password.
        fix = "Write it like `http://user:password@host:3128`, with any `/` or `@` in the password percent-encoded."
        raise InvalidError("this is not a proxy's URL.", fix)
    return url


if TYPE_CHECKING:
    ProxyUrl = Text
else:
    ProxyUrl = Annotated[
        str, AfterValidator(_proxy_url), MAY_BE_OUTPUT, MAY_BE_ENCRYPTED, AfterValidator(mark_credentials)
    ]


class Proxy(Model):
    """The proxy through which the driver container fetches packages. A URL with a password in it is kept secret."""

    http: ProxyUrl | None = None
    """Such as `http://proxy.your.domain:3128`."""
    https: ProxyUrl | None = None
    """By default, the same as `http`."""
    no_proxy: tuple[str, ...] = ()
    """Hosts, domains and address ranges to reach directly. Include the API server's."""


class PackageMirror(Model):
    """Where the driver container gets kernel headers and compilers."""

    sources: dict[FileName, Annotated[Text, AfterValidator(mark_credentials)]] = Field(default_factory=dict)
    """Files for the package manager's sources folder, by name: `*.list` on Ubuntu, `*.repo` on RHEL."""
    ca_bundle: Text | None = None
    """PEM certificates to trust the mirror, or the proxy, by."""
