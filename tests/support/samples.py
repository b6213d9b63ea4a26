"""Settings that several test modules start from."""

from pathlib import Path

from gpu_platform.core.findings import FindingsError
from gpu_platform.plan.planner import make_plan

ROOT = Path(__file__).parents[2]

EDGE = {"ingress": {}, "certificates": {"issuer": "letsencrypt", "email": "ops@gpu-fleet.io"}}
LAYERS = {
    "liquidCompute": {"chart": "oci://licence.greenthread.ai/charts/liquidcompute", "version": "1.0.0"},
    "aiConsole": {"chart": "oci://registry.test/charts/ai-console", "version": "1.0.0"},
}
GREENTHREAD = {
    "distribution": "gke",
    "allocation": "dra",
    **EDGE,
    "monitoring": {"grafana": {"host": "grafana.gpu-fleet.io"}},
    "greenthread": {
        "version": "1.0.0",
        "licenceToken": "hush-licence",
        "huggingFaceToken": "hush-hugging-face",
        "models": {"chat": {"modelName": "org/chat"}, "speech": {"modelName": "org/speech", "namespace": "team"}},
        **LAYERS,
    },
}
LILAC = {
    "lilac": {
        "apiKey": "hush-lilac",
        "clusterName": "night-shift",
        "pools": {"idle": {"nodeSelector": {"pool": "idle"}, "huggingFaceToken": "hush-pool"}},
    }
}


def findings_of(settings):
    """Every error and warning that settings get, whether or not they are valid."""
    try:
        found = make_plan(settings, by_name=False).warnings
    except FindingsError as invalid:
        found = invalid.findings
    return [finding for finding in found if finding.severity != "info"]


def values_of(settings, release="operator"):
    return make_plan(settings).releases[release].values
