"""Reading what an all-reduce prints: the table of nccl-tests, in each of its layouts, and NCCL's own log."""

import re
from dataclasses import dataclass

_RANK_PREFIX = re.compile(r"^\s*(\[[\w,]+\](<std(out|err)>)?:|\d+: )", re.MULTILINE)
"""What mpirun, torchrun or srun puts before each line."""
_ROW = re.compile(
    r"^\s*(?P<size>\d+)\s+\d+\s+[a-z]\w*\s+(?:[a-z]+\s+)?(?:-?\d+\s+(?=[\d.]+\s+\d+\.\d+\s+\d+\.\d+\s))?"
    r"[\d.]+\s+\d+\.\d+\s+(?P<bus>\d+\.\d+)\s+\S+",
    re.MULTILINE,
)
"""Size, count, type, perhaps the operation and the root, then time, algbw and busbw."""
_WRONG = re.compile(r"Out of bounds values\s*:\s*(\d+)")
_NETWORK = re.compile(r"NCCL INFO Using network (\S.*?)\s*$", re.MULTILINE)
_CHANNEL = re.compile(r"\] via NET/([\w ]+)/\d")
_PROVIDER = re.compile(r"NET/OFI Selected provider is ([\w;]+)", re.IGNORECASE)
_COMPLAINT = re.compile(r"NCCL WARN|\w+Error\b|[Ee]rror:|Test \w+ failure|not found")


@dataclass(frozen=True)
class Output:
    bus_bandwidth: float | None
    """In GB/s, at the largest message. The average over all sizes says little."""
    size: int
    wrong: int | None
    """None if the run did not get as far as counting them."""
    networks: tuple[str, ...]
    complaints: tuple[str, ...]

    @property
    def is_tcp(self) -> bool:
        return any(re.fullmatch(r"Socket|.* \((tcp|sockets).*\)", network) for network in self.networks)


def parse(log: str) -> Output:
    text = _RANK_PREFIX.sub("", log.replace("\r", ""))
    size, bus = max(((int(row["size"]), float(row["bus"])) for row in _ROW.finditer(text)), default=(0, None))
    wrong = max(map(int, _WRONG.findall(text)), default=None)
    # Libfabric has a TCP provider too, which it takes when it finds no EFA.
    provider = next((f" ({name})" for name in _PROVIDER.findall(text)), "")
    names = _NETWORK.findall(text) or _CHANNEL.findall(text)
    networks = sorted({name + provider if "Libfabric" in name else name for name in names})
    complaints = dict.fromkeys(line.strip()[:300] for line in text.splitlines() if _COMPLAINT.search(line))
    return Output(bus, size, wrong, tuple(networks), tuple(complaints)[:4])
