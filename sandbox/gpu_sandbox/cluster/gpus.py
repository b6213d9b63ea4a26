"""The GPU models that a simulated node can hold."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Gpu:
    """One model, as NVML reports it."""

    name: str
    memory_mib: int
    family: str
    compute: str
    pci_id: str
    mig: dict[str, int] = field(default_factory=dict)
    """MIG profile -> how many of them fit."""
    balanced: tuple[str, ...] = ()
    """The devices of the built-in layout `all-balanced`."""


def _seven_slices(one: int, double: int, two: int, half: int, whole: int) -> tuple[dict[str, int], tuple[str, ...]]:
    """The profiles of a GPU with seven compute slices, from their sizes in GB."""
    profiles = {f"1g.{one}gb": 7, f"1g.{one}gb+me": 1, f"1g.{double}gb": 4, f"2g.{two}gb": 3}
    profiles |= {f"3g.{half}gb": 2, f"4g.{half}gb": 1, f"7g.{whole}gb": 1}
    return profiles, (f"1g.{one}gb", f"1g.{one}gb", f"2g.{two}gb", f"3g.{half}gb")


_A30 = {"1g.6gb": 4, "1g.6gb+me": 1, "2g.12gb": 2, "2g.12gb+me": 1, "4g.24gb": 1}

GPUS = {
    "T4": Gpu("Tesla T4", 15360, "turing", "7.5", "0x1EB810DE"),
    "L4": Gpu("NVIDIA L4", 23034, "ada-lovelace", "8.9", "0x27B810DE"),
    "A10G": Gpu("NVIDIA A10G", 23028, "ampere", "8.6", "0x223710DE"),
    "L40S": Gpu("NVIDIA L40S", 46068, "ada-lovelace", "8.9", "0x26B910DE"),
    "A30": Gpu("NVIDIA A30", 24576, "ampere", "8.0", "0x20B710DE", _A30, ("1g.6gb", "1g.6gb", "2g.12gb")),
    "A100-40GB": Gpu("NVIDIA A100-SXM4-40GB", 40960, "ampere", "8.0", "0x20B010DE", *_seven_slices(5, 10, 10, 20, 40)),
    "A100-80GB": Gpu("NVIDIA A100-SXM4-80GB", 81920, "ampere", "8.0", "0x20B210DE", *_seven_slices(10, 20, 20, 40, 80)),
    "H100-80GB": Gpu("NVIDIA H100 80GB HBM3", 81559, "hopper", "9.0", "0x233010DE", *_seven_slices(10, 20, 20, 40, 80)),
    "H200": Gpu("NVIDIA H200", 143771, "hopper", "9.0", "0x233510DE", *_seven_slices(18, 35, 35, 71, 141)),
    "B200": Gpu("NVIDIA B200", 183359, "blackwell", "10.0", "0x290110DE", *_seven_slices(23, 45, 45, 90, 180)),
    "GB200": Gpu("NVIDIA GB200", 189471, "blackwell", "10.0", "0x294110DE", *_seven_slices(23, 47, 47, 93, 186)),
}
