"""Plays Lilac's operator as far as its documentation shows it: the log line of a good connection."""

from gpu_sandbox.cluster.api import Obj
from gpu_sandbox.simulators.host import Host, Outcome, Program


def _operator(host: Host, pod: Obj, container: Obj) -> Outcome:
    return Outcome(text='INFO control plane sync successful {"cluster_id": "sandbox"}')


PROGRAMS: dict[str, Program] = {"lilac-gpu-operator": _operator}
