"""The components. Each is a thin shell: what it installs is decided by its part of the plan."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self, TypeVar

import pulumi

from gpu_platform.charts.cert_manager import part as cert_manager
from gpu_platform.charts.dra import part as dra
from gpu_platform.charts.gpu_operator import part as operator
from gpu_platform.charts.gpu_operator.common import GPUS_READY
from gpu_platform.charts.greenthread import part as greenthread
from gpu_platform.charts.ingress import part as ingress
from gpu_platform.charts.issuer import part as issuer
from gpu_platform.charts.lilac import part as lilac
from gpu_platform.charts.mokka import part as mokka
from gpu_platform.charts.monitoring import part as prometheus
from gpu_platform.core.findings import FindingsError
from gpu_platform.core.parts import Part
from gpu_platform.deploy.deployment import Deployment
from gpu_platform.plan.planner import Plan, make_plan
from gpu_platform.plan.settings import PlatformSettings

Args = PlatformSettings | Mapping[str, Any]
"""The settings model, or a plain dict with a stack file's keys."""


class Component(pulumi.ComponentResource):
    """What all our components share."""

    _part: ClassVar[Part[Any] | None] = None

    outputs: dict[str, Any]
    """All outputs by their camelCase names, to pass to `pulumi.export`."""
    namespaces: dict[str, str]
    """Each release's namespace: `operator`, `dra`, `ingress`, and so on."""
    versions: dict[str, str]
    """Each release's chart version."""
    ready: pulumi.Output[pulumi.Resource]
    """Put this in `depends_on` to wait for everything in the component, its gates included."""

    def __init__(self, name: str, args: Args | None = None, opts: pulumi.ResourceOptions | None = None) -> None:
        """Raises `pulumi.RunError`, with every mistake in `args` and its fix, before anything is registered."""
        try:
            plan = make_plan(args, self._part)
        except FindingsError as invalid:
            raise pulumi.RunError(str(invalid)) from None
        self._register(name, opts)
        for finding in plan.warnings:
            (pulumi.log.warn if finding.severity == "warning" else pulumi.log.debug)(str(finding), self)
        members = {self._part.name: self} if self._part else self._members(name, plan)
        deployment = Deployment(plan, self, members, opts or pulumi.ResourceOptions())
        for component in {*members.values(), self}:
            component._publish(plan, deployment, members)

    def _register(self, name: str, opts: pulumi.ResourceOptions | None) -> Self:
        # A caller's subclass keeps our type token.
        ours = next(cls for cls in type(self).__mro__ if cls.__module__ == __name__)
        super().__init__(f"gpu-platform:index:{ours.__name__}", name, None, opts)
        return self

    def _members(self, name: str, plan: Plan) -> dict[str, "Component"]:
        """A component for each part. They share the platform's one plan, so their constructors do not run."""
        classes = {cls._part.name: cls for cls in _CLASSES if cls._part}
        inside = pulumi.ResourceOptions(parent=self)
        return {
            part: Component.__new__(classes[part])._register(f"{name}-{part}", inside) for part in plan.steps_by_part
        }

    def _publish(self, plan: Plan, deployment: Deployment, members: Mapping[str, "Component"]) -> None:
        parts = [self._part] if self._part else plan.parts
        self._deployment, self._siblings = deployment, members
        self.outputs = deployment.resolve(plan.outputs(parts))
        self.namespaces, self.versions = self.outputs["namespaces"], self.outputs["versions"]
        self.ready = deployment.when_finished(
            [step.id for part in parts for step in plan.steps_by_part[part.name]], self
        )
        self.register_outputs(self.outputs)


class Mokka(Component):
    """Mock GPUs on every node. It reads `mokka` and `tolerations`; install it before the GPU Operator."""

    _part = mokka.PART


class GpuOperator(Component):
    """NVIDIA's GPU Operator, set up for the `distribution`, `driver` and `allocation`."""

    _part = operator.PART

    @property
    def gpus_ready(self) -> pulumi.Output[pulumi.Resource]:
        """Put this in `depends_on` to wait for working GPUs. Under DRA they come from `DraDriver`, so use its own."""
        if self.outputs["allocation"] == "dra":
            raise pulumi.RunError("Under DRA the operator alone offers no GPUs. Depend on `DraDriver.gpus_ready`.")
        return self.ready

    @property
    def resource_name(self) -> str | None:
        """What pods request, such as `nvidia.com/gpu`. None under DRA."""
        return self.outputs.get("resourceName")


class DraDriver(Component):
    """NVIDIA's DRA driver. Give it the same args as the `GpuOperator` that it depends on."""

    _part = dra.PART

    @property
    def gpus_ready(self) -> pulumi.Output[pulumi.Resource]:
        """Put this in `depends_on` to wait for working GPUs."""
        return self.ready

    @property
    def device_class(self) -> str:
        """The DeviceClass that claims name."""
        return str(self.outputs["deviceClass"])


class IngressController(Component):
    """Traefik, ingress-nginx, or just the name of an existing class. It reads `ingress`."""

    _part = ingress.PART

    @property
    def class_name(self) -> str:
        """The IngressClass."""
        return str(self.outputs["ingressClass"])


class CertManager(Component):
    """cert-manager itself. It reads `certificates`."""

    _part = cert_manager.PART


class ClusterIssuer(Component):
    """A ClusterIssuer that is Ready. It reads `certificates`, and `ingress` for HTTP-01's class."""

    _part = issuer.PART

    @property
    def issuer_name(self) -> str:
        """The name for `cert-manager.io/cluster-issuer`."""
        return str(self.outputs["issuerName"])


class Monitoring(Component):
    """Prometheus and Grafana, or rules and a dashboard for existing ones. It reads `monitoring`."""

    _part = prometheus.PART

    @property
    def grafana_password(self) -> pulumi.Output[str] | None:
        """The secret password of Grafana's `admin`. None with an existing Prometheus."""
        return self.outputs.get("grafanaPassword")


class GreenThread(Component):
    """GreenThread's engine, Models and upper layers. It reads `greenthread`; make it depend on `gpus_ready`."""

    _part = greenthread.PART


class Lilac(Component):
    """Lilac's operator and GPU pools. It reads `lilac`; make it depend on `gpus_ready`."""

    _part = lilac.PART


_CLASSES = (
    Mokka,
    GpuOperator,
    DraDriver,
    IngressController,
    CertManager,
    ClusterIssuer,
    Monitoring,
    GreenThread,
    Lilac,
)
C = TypeVar("C", bound=Component)


class GpuPlatform(Component):
    """A whole GPU platform: each component that the settings turn on, wired together and installed side by side.

    ```python
    platform = GpuPlatform("gpu", {"distribution": "eks"}, pulumi.ResourceOptions(provider=cluster))
    Job("train", ..., opts=pulumi.ResourceOptions(depends_on=[platform.gpus_ready]))
    ```
    """

    @property
    def gpus_ready(self) -> pulumi.Output[pulumi.Resource]:
        """Put this in `depends_on` to wait for working GPUs, and for nothing else."""
        return self._deployment.when_finished(GPUS_READY, self._siblings.get("dra") or self._siblings["operator"])

    @property
    def resource_name(self) -> str | None:
        """What pods request, such as `nvidia.com/gpu`. None under DRA."""
        return self.outputs.get("resourceName")

    @property
    def device_class(self) -> str | None:
        """The DeviceClass that claims name. None with the device plugin."""
        return self.outputs.get("deviceClass")

    def component(self, kind: type[C]) -> C | None:
        """One of its components, such as `platform.component(ClusterIssuer)`. None if that one is off."""
        return next((member for member in self._siblings.values() if isinstance(member, kind)), None)
