"""Words in logs, events and container states that give a cause away. They are only read where something is stuck.

The first row that matches wins. Patterns ignore case.
"""

import re
from collections.abc import Iterator

from gpu_platform.core.chart import Role
from gpu_platform.doctor.wordings import driver, general, operands, programs, runtime
from gpu_platform.doctor.wordings.signature import Signature

SIGNATURES = (
    *general.FIRST,
    *driver.ROWS,
    *programs.ROWS,
    *runtime.ROWS,
    *operands.ROWS,
    *runtime.WAITING,
    *programs.LAST,
    *general.LAST,
)
LONGEST_LINE = 2000
_LAST_WORDS = 6
"""Lines."""
_FLAGS = re.IGNORECASE | re.MULTILINE

_OUTLIVED = re.compile(
    r"Updating the package cache(?:(?!Updating the package cache).)*(?:Proceeding with Linux kernel|Compiling NVIDIA)",
    re.DOTALL,
)
"""The early steps of a run that got past them. One repository of several may fail there, and do no harm."""
_WRAPPED = re.compile(r"\n {7}(?=\w)|\n +NVRM: ")
"""NVIDIA's installer and its kernel module break a message over several lines, and indent the later ones."""
_STACK_TRACE = re.compile(r"^(\t|goroutine \d|\++ |[\w./()*-]+\(.*\)$|$).*\n?", re.MULTILINE)
_PULL_VERDICTS = {
    "refused": "unauthori[sz]ed|authorization|forbidden|denied|no basic auth|x509",
    "unreachable": "timeout|timed out|no such host|connection re|unreachable|too ?many ?requests|deadline exceeded",
    "missing": "not ?found|manifest unknown|no match for platform|does not exist",
}


def pull_verdict(message: str) -> str | None:
    """Why a registry gave no image, if a message says so."""
    return next((verdict for verdict, words in _PULL_VERDICTS.items() if re.search(words, message, re.I)), None)


def matches(role: Role, said: list[str], log: str) -> Iterator[tuple[Signature, str]]:
    """Each row that fits what Kubernetes has `said` or the log, with the whole line that it fits."""
    log = _WRAPPED.sub(" ", _OUTLIVED.sub("", log))
    whole = "\n".join([*said, log])
    ending = "\n".join([*said, *_STACK_TRACE.sub("", log).splitlines()[-_LAST_WORDS:]])
    for signature in SIGNATURES:
        text = ending if signature.last_words else whole
        if role in signature.where and (found := re.search(signature.pattern, text, _FLAGS)):
            start = max(text.rfind("\n", 0, found.start()) + 1, found.start() - LONGEST_LINE // 2)
            yield signature, text[start : start + LONGEST_LINE].partition("\n")[0].strip()
