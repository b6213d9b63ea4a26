from typing import TYPE_CHECKING, Any, TypeVar

import pulumi

from gpu_platform.charts.gpu_operator.common import GPUS_READY
from gpu_platform.deploy.component import Component
from gpu_platform.deploy.components import all_components
from gpu_platform.plan.settings import PlatformSettings

if TYPE_CHECKING:
    from gpu_platform import GpuPlatformArgsDict

C = TypeVar("C", bound=Component[Any])


class GpuPlatformArgs(PlatformSettings):
    """The arguments of GpuPlatform, which are a stack file's keys."""


class GpuPlatform(Component["GpuPlatformArgs | GpuPlatformArgsDict"]):
    """A whole GPU platform: each component that the settings turn on, wired together and installed side by side.

    ```python
    platform = GpuPlatform("gpu", {"distribution": "eks"}, pulumi.ResourceOptions(provider=cluster))
    Job("train", ..., opts=pulumi.ResourceOptions(depends_on=[platform.gpus_ready]))
    ```
    """

    _facts = ("allocation", "pools", "dra.computeDomains")

    @property
    def gpus_ready(self) -> pulumi.Output[pulumi.Resource]:
        """Put this in `depends_on` to wait for working GPUs, and for nothing else."""
        return self._deployment.when_finished(GPUS_READY, self._members.get("dra") or self._members["operator"])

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
        return next((member for member in self._members.values() if isinstance(member, kind)), None)

    def _make_members(self, name: str) -> dict[str, Component[Any]]:
        classes = {cls._part.name: cls for cls in all_components() if cls._part}
        inside = pulumi.ResourceOptions(parent=self)
        parts = self._request.plans.draft.steps_by_part
        self._members = {part: classes[part](f"{name}-{part}", self._request, inside) for part in parts}
        return self._members
