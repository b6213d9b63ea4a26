"""The GPU Operator's versions, and what each can do. Nothing else compares their numbers."""

from typing import NamedTuple, Self

from gpu_platform.core.chart import version_numbers

DEFAULT_VERSION = "v26.7.0"
MOCK_VERSION = "v26.3.3"
"""The operator that Mokka's own CI runs, and so the default with the mock driver."""


class Feature:
    """Each is the first version that has it."""

    CALENDAR_VERSION = (22,)
    """It is numbered by year and month."""
    KNOWN_VALUES = (24,)
    """We can configure it."""
    COUNTER_LIST = (24, 9)
    """The chart makes the ConfigMap of the DCGM exporter's counters."""
    PRUNE_JOB_PULL_SECRETS = (25,)
    SLIM_DEFAULTS = (25,)
    """The chart no longer spells out the driver manager's variables."""
    KERNEL_MODULE_TYPE = (25, 3)
    SHARED_GPU_MAPPING = (25, 3)
    """Its exporter can name each pod on a shared GPU."""
    SUPPORT = (25, 10)
    """NVIDIA still supports it."""
    CDI_BY_DEFAULT = (25, 10)
    """It ignores `cdi.default`."""
    DRA = (25, 10)
    DRIVER_SECRET_ENV = (25, 10)
    RUNTIME_CONFIG_SOURCE = (25, 10)
    NO_MASTER_TOLERATION = (26,)
    K3S = (26, 3)
    NRI = (26, 3)
    MAJOR_ONLY_ROCKY_TAG = (26, 3)
    """A driver's tag has no minor version for Rocky Linux, or for RHEL from 10."""
    DRIVER_DIGEST = (26, 3)
    """Driver pods carry a digest of their config."""
    SEPARATE_DRIVER_PULL_SECRETS = (26, 3)
    """The driver's pod no longer gets the validator's too."""
    EXPORTER_API_ACCESS = (26, 3, 2)
    """`dcgmExporter.enablePodUID` gives the exporter a token, which it needs to name pods under DRA."""
    RESTART_WITHOUT_EVICTION = (26, 7)
    """It evicts nothing for a driver pod whose digest stays."""
    CLIENT_LABEL = (26, 7)
    """It sets `nvidia.com/gpu.deploy.client`."""
    EVICTS_CLAIMS = (26, 7)
    """It takes a pod that only holds a DRA claim for a GPU pod."""
    GPU_CLUSTER = (26, 7)
    PACED_DRIVER_CRD = (26, 7)
    """A switch to NVIDIADriver follows the upgrade policy."""
    MIXED_ALLOCATORS = CLIENT_LABEL
    """The DRA plugin can be paused for a driver or MIG change by another label than the device plugin's."""
    MIG_SUFFIX_IN_NAME = (26, 7)
    """Its device plugin no longer offers `1g.10gb+me` as `mig-1g.10gb`."""
    MAJOR_ONLY_DRIVER_TAG = (26, 7)
    """A driver's tag ends in `rhel9`, and no longer in `rhel9.6`."""
    OPTIONAL_MONITOR_CRD = (26, 7)
    """It gets ready without the ServiceMonitor CRD."""


class Defaults(NamedTuple):
    driver: str
    driver_manager: str


CHECKED = {
    "v24.6.1": Defaults("550.90.07", "v0.6.10"),
    "v24.9.0": Defaults("550.127.05", "v0.7.0"),
    "v25.10.1": Defaults("580.105.08", "v0.9.1"),
    "v26.3.3": Defaults("580.126.20", "v0.11.0"),
    "v26.7.0": Defaults("595.91.07", "v0.12.0"),
}
"""The versions that we have checked, and what each installs by default."""

_MAJORS = ((23, 3), (23, 6), (23, 9), (24, 3), (24, 6), (24, 9), (25, 3), (25, 10), (26, 3), (26, 7))
"""NVIDIA calls each of these a major release, and supports an upgrade only within one, or to the next."""
_KUBERNETES: dict[tuple[int, ...], tuple[int, int]] = {(25, 10): (30, 35), (26, 3): (32, 36), (26, 7): (33, 36)}


class OperatorVersion:
    def __init__(self, text: str | None) -> None:
        self.text = "v" + (text or "").lstrip("vV")
        self._numbers = version_numbers(self.text)

    def __str__(self) -> str:
        return self.text

    def has(self, feature: tuple[int, ...]) -> bool:
        return self._numbers >= feature

    @property
    def defaults(self) -> Defaults | None:
        """None for a version that we have not checked."""
        return CHECKED.get(self.text)

    @property
    def kubernetes(self) -> tuple[int, int] | None:
        """The lowest and the highest minor version that NVIDIA supports it on, if we know."""
        return _KUBERNETES.get(self._numbers[:2])

    @property
    def major(self) -> tuple[int, ...]:
        return self._numbers[:2]

    @property
    def is_release(self) -> bool:
        """False for a tag like `latest`, or a build's number."""
        return len(self._numbers) >= 2 and self.has(Feature.CALENDAR_VERSION)

    def is_before(self, other: Self) -> bool:
        return self._numbers < other._numbers

    def majors_before(self, later: Self) -> list[str]:
        """The major releases that an upgrade to `later` would skip."""
        return [f"v{year}.{month}" for year, month in _MAJORS if self._numbers[:2] < (year, month) < later._numbers[:2]]
