"""Settings for clusters with no direct way to the internet."""

import re
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator, Field

from gpu_platform.config.fields import (
    MAY_BE_ENCRYPTED,
    MAY_BE_OUTPUT,
    DottedName,
    InvalidError,
    Model,
    SecretText,
    Text,
    matching,
)
from gpu_platform.config.secrets import mark_credentials
from gpu_platform.helm.settings import without_login

Registry = Annotated[
    str,
    without_login("images"),
    matching(
        r"[\w-]+(\.[\w-]+)*(:\d+)?(/[a-z0-9]+([._-]+[a-z0-9]+)*)*",
        "a registry",
        "`registry.your.domain/gpu`: a host and a lower-case path, with no scheme, login or tag",
    ),
]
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


class ImageSettings(Model):
    """Where images come from, instead of their vendors' registries."""

    registry: Registry | None = None
    """Takes the place of each image's host: `nvcr.io/nvidia/driver` becomes `<registry>/nvidia/driver`."""
    pull_secrets: tuple[DottedName, ...] = ()
    """Pull Secrets that already exist in each release's namespace."""
    username: Text | None = None
    """With `password`, makes a pull Secret for `registry` in each release's namespace."""
    password: SecretText | None = None
    """That user's password or token."""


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
