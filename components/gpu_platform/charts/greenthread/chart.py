"""The chart of GreenThread's engine."""

from gpu_platform.core.chart import Chart, DeadKey, Images, Pods, Role
from gpu_platform.core.impact import CHANGES_SCRAPING, METADATA, Rule

REGISTRY = "licence.greenthread.ai"
_ROLE = Role("GreenThread", "services", name=".*greenthread-(controller|webhook|agent).*")

GREENTHREAD = Chart(
    name="greenthread",
    repository=f"oci://{REGISTRY}/greenthread/charts",
    version=None,
    release="greenthread",
    namespace="greenthread-system",
    step="greenthread",
    section="greenthread",
    images=Images(pull_secrets="global.imagePullSecrets", documented=False),
    pods=Pods("greenthread-(controller|webhook|agent)$", "greenthread(-ai)?/(controller|webhook|agent)", _ROLE),
    impact=(
        Rule("serviceMonitor", "harmless", CHANGES_SCRAPING),
        Rule(
            "licence.token controller.huggingFaceToken global.imagePullSecrets",
            "restarts",
            "GreenThread's own pods may restart to take the new credential.",
        ),
        Rule("*", "unknown", "GreenThread does not document what this does to running models."),
    ),
    dead_keys=tuple(
        DeadKey(old, "only GreenThread's earlier charts are known to read this.", f"Use `{new}`.")
        for old, new in {
            "licenceToken": "greenthread.licenceToken",
            "huggingfaceToken": "greenthread.huggingFaceToken",
            "monitoring.enabled": "monitoring",
        }.items()
    ),
)

MODEL_IMPACT = (METADATA, Rule("spec", "unknown", "GreenThread does not document what this does to a running model."))
