"""Operands that started without the driver's libraries, and stay Ready without ever looking again."""

import re

from gpu_platform.doctor.hits import Cause, Hits
from gpu_platform.doctor.model import roles
from gpu_platform.doctor.model.case import Case

_BLIND = re.compile(
    r"^.*(driver modules are not yet loaded|No valid resources detected|No labels generated from any source).*$",
    re.MULTILINE,
)
"""The toolkit's wrapper says the first as it falls back to plain runc. GPU Feature Discovery says the others."""

BLIND = Cause(
    "operand-sees-no-gpu",
    "operands",
    "{part} is Ready, but started without the driver's libraries, so it sees no GPU.",
    "Delete its pod, as the driver works now. If it comes back the same, give it `runtimeClassName: nvidia`.",
    permanent=False,
)


def operands(case: Case) -> Hits:
    for report in filter(None, map(case.reports.get, sorted(case.nodes_with_logs))):
        node = report.node
        pods = (pod for role in (roles.GFD, roles.DCGM) for pod in node.pods.get(role, ()))
        for pod in pods if node.offers_gpus and not node.changing else ():
            if pod.ready and (found := _BLIND.search(case.current_log(pod.main))):
                yield BLIND.hit([node.name], f"{pod.main}\n{found[0]}", part=pod.part)
