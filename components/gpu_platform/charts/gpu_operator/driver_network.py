"""The driver container builds its kernel module on the node, and needs packages for that."""

from collections.abc import Iterator
from typing import Any

from gpu_platform.charts.gpu_operator.common import operator_namespace
from gpu_platform.charts.gpu_operator.driver_settings import Proxy
from gpu_platform.charts.gpu_operator.settings import WithGpuOperator
from gpu_platform.charts.gpu_operator.versions import Feature
from gpu_platform.core.leaves import Generated, Secret, without_unset
from gpu_platform.core.steps import Manifest, Step, manifest, secret
from gpu_platform.core.values import Values

_PROXY = "driver-proxy"
_SOURCES = "driver-package-sources"
_CA = "driver-package-ca"
STEPS = (_PROXY, _SOURCES, _CA)


def configure(values: Values, settings: WithGpuOperator) -> None:
    mirror = settings.driver.package_mirror
    if _proxy_is_hidden(settings):
        values.set("driver.secretEnv", Generated(_PROXY), by="driver.proxy")
    else:
        values.env("driver", by="driver.proxy", **_variables(settings.driver.proxy))
    if mirror.sources:
        values.set("driver.repoConfig.configMapName", Generated(_SOURCES), by="driver.packageMirror.sources")
    if mirror.ca_bundle is not None:
        values.set("driver.certConfig.name", Generated(_CA), by="driver.packageMirror.caBundle")


def objects(settings: WithGpuOperator) -> Iterator[Step]:
    """All auto-named: a change gives a new name, which is what makes the operator restart the driver."""
    if not settings.installs_driver:
        return
    namespace, mirror, after = operator_namespace(settings), settings.driver.package_mirror, ("operator-namespace",)
    if _proxy_is_hidden(settings):
        yield Manifest(_PROXY, secret(namespace, _variables(settings.driver.proxy)), after=after)
    bundle = {} if mirror.ca_bundle is None else {"package-mirror.crt": mirror.ca_bundle}
    for id, data in ((_SOURCES, mirror.sources), (_CA, bundle)):
        if data:
            yield Manifest(id, manifest("v1", "ConfigMap", None, namespace, data=dict(data)), after=after)


def _variables(proxy: Proxy) -> dict[str, Any]:
    """In both cases, as apt reads only the lower and other tools only the upper."""
    https = proxy.http if proxy.https is None else proxy.https
    upper = without_unset(HTTP_PROXY=proxy.http, HTTPS_PROXY=https, NO_PROXY=",".join(proxy.no_proxy) or None)
    return upper | {name.lower(): value for name, value in upper.items()}


def _proxy_is_hidden(settings: WithGpuOperator) -> bool:
    """A password in `env` would be readable in ClusterPolicy. Older operators have no other way."""
    has_secret = any(isinstance(value, Secret) for value in _variables(settings.driver.proxy).values())
    return has_secret and settings.operator_version.has(Feature.DRIVER_SECRET_ENV)
