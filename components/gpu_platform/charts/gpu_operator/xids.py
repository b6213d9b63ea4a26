"""What NVIDIA's catalogue says to do first about each XID. `doctor`, the gate and the alerts all read this table."""

from typing import Literal, NamedTuple


class Action(NamedTuple):
    gravity: Literal["fatal", "doubtful", "harmless"]
    """After a fatal XID the GPU cannot be trusted. A harmless one says nothing against the hardware."""
    words: str
    codes: tuple[int, ...] = ()


_OF_ENGINES = (
    *(8, 11, 25, 39, 40, 41, 60, 69, 70, 71, 72, 75, 76, 77, 80, 82, 83, 84, 85, 86, 88, 89),
    *(*range(96, 106), *range(126, 136), 139),
)
ACTIONS = (
    Action("fatal", "reset the GPU", (46, 62, 64, 95, 109, 110, 119, 120, 136, 140, 143, 155, 156, 158)),
    Action("fatal", "reset the GPU, and replace it if this recurs", (48, 74)),
    Action("fatal", "restart the machine", (79, 151)),
    Action("fatal", "check the GPU's power cables", (54,)),
    Action("doubtful", "look up the subcode that `dmesg` shows", (144, 145, 146, 147, 148, 149, 150)),
    Action("doubtful", "do the recovery that `dmesg` names", (154,)),
    Action("doubtful", "restart the program that met the memory error", (94,)),
    Action("doubtful", "restart the program that met the error", _OF_ENGINES),
    Action("doubtful", "update the driver and the GPU's firmware", (78,)),
    Action("harmless", "follow the XID beside it in `dmesg`", (45,)),
    Action("harmless", "restart the program", (13, 31, 32, 68)),
    Action(
        "harmless", "ignore it", (37, 38, 43, 44, 63, 66, 67, 92, 93, 106, 107, 121, 137, 141, 152, 153, 157, 160, 161)
    ),
)
UNLISTED = Action("doubtful", "look it up at https://docs.nvidia.com/deploy/xid-errors/")
_MEANINGS = {
    31: "page fault",
    48: "double-bit ECC error",
    63: "memory row remapped",
    64: "row remapping failed",
    74: "NVLink error",
    79: "fallen off the bus",
    94: "contained ECC error",
    95: "uncontained ECC error",
    119: "GSP timeout",
    120: "GSP error",
}


def action_for(code: int) -> Action:
    return next((action for action in ACTIONS if code in action.codes), UNLISTED)


def codes(gravity: str) -> list[int]:
    return sorted(code for action in ACTIONS if action.gravity == gravity for code in action.codes)


def named(code: int) -> str:
    return f"XID {code} ({_MEANINGS[code]})" if code in _MEANINGS else f"XID {code}"
