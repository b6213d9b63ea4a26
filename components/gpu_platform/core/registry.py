"""The one rule that moves an image, and the Secrets to pull it with."""

import base64
import json
from collections.abc import Iterator
from typing import Any

from gpu_platform.core.leaves import Generated, derive
from gpu_platform.core.settings import ImageSettings
from gpu_platform.core.steps import Manifest, Step, secret


def moved(image: str, registry: str | None) -> str:
    """`registry` in place of the image's host. The path and the tag stay."""
    if registry is None:
        return image
    host, _, path = image.partition("/")
    return f"{registry}/{path if is_host(host if path else host.partition(':')[0]) else image}".rstrip("/")


def is_host(name: str) -> bool:
    """Whether a container runtime takes the start of an image's name for a host, and not for a Docker Hub account."""
    return name == "localhost" or "." in name or ":" in name


def pull_secret(host: str, username: Any, password: Any, namespace: str, name: Any = None) -> dict[str, Any]:
    """The body of a Secret that logs in to one registry."""
    data = {".dockerconfigjson": derive(_docker_config, host, username, password)}
    return secret(namespace, data, name=name, type="kubernetes.io/dockerconfigjson")


def _docker_config(host: str, username: str, password: str) -> str:
    auth = base64.b64encode(f"{username}:{password}".encode()).decode()
    return json.dumps({"auths": {host: {"username": username, "password": password, "auth": auth}}})


def secret_step(release_id: str) -> str:
    return f"{release_id}-pull-secret"


def secret_names(images: ImageSettings, release_id: str) -> list[Any]:
    """The pull Secrets of a release's pods: the user's own, then the one that we make."""
    return [*images.pull_secrets, *([Generated(secret_step(release_id))] if _has_login(images) else [])]


def secret_copy(images: ImageSettings, release_id: str, namespace: str, *, after: tuple[str, ...]) -> Iterator[Step]:
    """A release's Secret under the same name elsewhere, for pods that it starts there."""
    if _has_login(images):
        body = own_secret(images, namespace, Generated(secret_step(release_id)))
        yield Manifest(f"{secret_step(release_id)}-{namespace}", body, after=after)


def _has_login(images: ImageSettings) -> bool:
    return bool(images.registry and images.password) and images.username is not None


def own_secret(images: ImageSettings, namespace: str, name: Any = None) -> dict[str, Any]:
    return pull_secret(str(images.registry).partition("/")[0], images.username, images.password, namespace, name)
