"""GPU models, with the MIG profiles that NVIDIA publishes for them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

MEDIA = "+me"
MOST_MPS_CLIENTS = 48


@dataclass(frozen=True)
class Profile:
    compute: int
    memory: int
    starts: tuple[int, ...]
    """The memory slices at which an instance may begin."""


@dataclass(frozen=True)
class GpuModel:
    name: str
    profiles: Mapping[str, Profile] = field(default_factory=dict)
    """Smallest first, so the last is the whole GPU. Empty if the model has no MIG."""
    balanced: Mapping[str, int] = field(default_factory=dict)
    """What `all-balanced` means on it."""
    device_ids: tuple[str, ...] = ()
    """As the MIG manager's `device-filter` writes them."""
    mps_clients: int = MOST_MPS_CLIENTS

    @property
    def whole(self) -> Profile:
        return [*self.profiles.values()][-1]


def _pci(devices: str) -> tuple[str, ...]:
    return tuple(f"0x{device}10DE" for device in devices.split())


def _seven_slices(name: str, gigabytes: tuple[int, int, int, int], devices: str = "") -> GpuModel:
    """From A100 on, only the sizes differ: those of an eighth, a quarter, a half and all of the memory."""
    eighth, quarter, half, everything = (f"{size}gb" for size in gigabytes)
    profiles = {
        f"1g.{eighth}": Profile(1, 1, tuple(range(7))),
        f"1g.{eighth}{MEDIA}": Profile(1, 1, tuple(range(7))),
        f"1g.{quarter}": Profile(1, 2, (0, 2, 4, 6)),
        f"2g.{quarter}": Profile(2, 2, (0, 2, 4)),
        f"3g.{half}": Profile(3, 4, (0, 4)),
        f"4g.{half}": Profile(4, 4, (0,)),
        f"7g.{everything}": Profile(7, 8, (0,)),
    }
    return GpuModel(name, profiles, {f"1g.{eighth}": 2, f"2g.{quarter}": 1, f"3g.{half}": 1}, _pci(devices))


_A30_PROFILES = {
    "1g.6gb": Profile(1, 1, (0, 1, 2, 3)),
    f"1g.6gb{MEDIA}": Profile(1, 1, (0, 1, 2, 3)),
    "2g.12gb": Profile(2, 2, (0, 2)),
    f"2g.12gb{MEDIA}": Profile(2, 2, (0, 2)),
    "4g.24gb": Profile(4, 4, (0,)),
}
_RTX_PRO_PROFILES = {
    **{f"1g.24gb{extra}": Profile(1, 1, (0, 1, 2, 3)) for extra in ("", MEDIA, "+gfx", f"{MEDIA}.all", "-me")},
    **{f"2g.48gb{extra}": Profile(2, 2, (0, 2)) for extra in ("", "+gfx", f"{MEDIA}.all", "-me")},
    **{f"4g.96gb{extra}": Profile(4, 4, (0,)) for extra in ("", "+gfx")},
}
_RTX_PRO = GpuModel("RTX-PRO-6000", _RTX_PRO_PROFILES, {"1g.24gb": 2, "2g.48gb": 1}, _pci("2BB5"))
MIG_MODELS = (
    GpuModel("A30", _A30_PROFILES, {"1g.6gb": 2, "2g.12gb": 1}, _pci("20B7")),
    _seven_slices("A100-40GB", (5, 10, 20, 40), "20B0 20B1 20F1 20F6"),
    _seven_slices("A100-80GB", (10, 20, 40, 80), "20B2 20B5 20F3 20F5"),
    _seven_slices("H100-80GB", (10, 20, 40, 80), "2330 2331 2322 2324"),
    _seven_slices("H100-94GB", (12, 24, 47, 94), "2321 233A"),
    _seven_slices("H100-96GB", (12, 24, 48, 96), "233D 20B6 2329"),
    _seven_slices("H200", (18, 35, 71, 141), "2335 233B"),
    _seven_slices("GH200-96GB", (12, 24, 48, 96), "2342"),
    _seven_slices("GH200-144GB", (18, 36, 72, 144), "2348"),
    _seven_slices("B200", (23, 45, 90, 180), "2901"),
    _seven_slices("GB200-186GB", (23, 47, 93, 186), "2941"),
    _seven_slices("GB200-189GB", (24, 47, 95, 189)),
    _seven_slices("B300", (34, 67, 135, 269), "3182"),
    _seven_slices("GB300", (35, 70, 139, 278), "31C2"),
    _RTX_PRO,
)
MODELS = (
    *MIG_MODELS,
    *(GpuModel(name) for name in ("T4", "A2", "A10", "A10G", "A16", "A40", "A6000", "L4", "L20", "L40", "L40S")),
    *(GpuModel(name, mps_clients=16) for name in ("V100", "P100", "P40", "P4")),
)
# What a name with no memory size means, where one variant is by far the commonest.
_USUAL = {"H100": "H100-80GB", "H100-NVL": "H100-94GB"}


def models_called(name: str) -> tuple[GpuModel, ...]:
    """The models that a name may mean, from `a100` to `NVIDIA-A100-SXM4-80GB`. Empty if we do not know it."""
    if re.search(r"RTX\W?PRO\W?6000", name.upper()):
        return (_RTX_PRO,)
    words = re.findall(r"[A-Z]*\d+[A-Z]*|[A-Z]+", name.upper().replace("NVIDIA", ""))
    sizes = [f"{match[1]}GB" for word in words if (match := re.fullmatch(r"(\d{2,3})(GB?)?", word))]
    for word in words:
        family = [model for model in MODELS if model.name.partition("-")[0] == word]
        sized = [model for model in family if model.name.partition("-")[2] in ("", *sizes)]
        usual = _USUAL.get(f"{word}-NVL" if "NVL" in words else word)
        if found := sized if sizes else [model for model in family if usual in (None, model.name)]:
            return tuple(found)
    return ()
