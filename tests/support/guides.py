"""What following each vendor guide by hand leaves in a cluster."""

from dataclasses import dataclass, field

API_KEY = "lilac-live-0f3c9a7d41e2"


@dataclass(frozen=True)
class ByHand:
    """One `helm install`."""

    chart: str
    version: str
    namespace: str
    values: dict = field(default_factory=dict)
    name: str | None = None


@dataclass(frozen=True)
class Guide:
    releases: list[ByHand]
    objects: list[dict] = field(default_factory=list)
    nodes: dict = field(default_factory=dict)
    """The sandbox's options."""


def env(**variables):
    return {"env": [{"name": name, "value": value} for name, value in variables.items()]}


ON, OFF = {"enabled": True}, {"enabled": False}

MOCK_OVERLAY = {
    **dict.fromkeys(("driver", "toolkit", "dcgm", "migManager", "nodeStatusExporter"), OFF),
    "mig": {"strategy": "none"},
    "cdi": ON | {"default": True},
    "devicePlugin": ON | {"config": {"name": ""}},
    "gfd": ON | env(GFD_MACHINE_TYPE_FILE="/etc/nvml-mock/machine-type"),
    "dcgmExporter": ON | env(DCGM_EXPORTER_COLLECT_INTERVAL="5000"),
    "validator": {
        "driver": env(DISABLE_DEV_CHAR_SYMLINK_CREATION="true"),
        "toolkit": env(NVIDIA_VISIBLE_DEVICES="all"),
        "cuda": env(WITH_WORKLOAD="false"),
    },
}
RKE2_TOOLKIT = env(
    CONTAINERD_CONFIG="/var/lib/rancher/rke2/agent/etc/containerd/config.toml.tmpl",
    CONTAINERD_SOCKET="/run/k3s/containerd/containerd.sock",
    CONTAINERD_RUNTIME_CLASS="nvidia",
    CONTAINERD_SET_AS_DEFAULT="true",
)
RKE2_VALUES = {
    "driver": OFF,
    "toolkit": ON | RKE2_TOOLKIT,
    **dict.fromkeys(("devicePlugin", "dcgmExporter", "gfd", "migManager", "nodeStatusExporter"), ON),
    "operator": {"defaultRuntime": "containerd"},
}
ANY_NODE = {"matchExpressions": [{"key": "kubernetes.io/os", "operator": "Exists"}]}
DRA_VALUES = {
    "resources": {"gpus": ON},
    "gpuResourcesEnabledOverride": True,
    "nvidiaDriverRoot": "/run/nvidia/driver",
    # The guide writes null for the first two. The sandbox's provider would drop that, and an empty list too.
    "controller": {
        "nodeSelector": [],
        "affinity": {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [ANY_NODE]}}
        },
        "tolerations": [{"key": "CriticalAddonsOnly", "operator": "Exists"}],
    },
}
ISSUER = {
    "apiVersion": "cert-manager.io/v1",
    "kind": "ClusterIssuer",
    "metadata": {"name": "letsencrypt-production"},
    "spec": {
        "acme": {
            "server": "https://acme-v02.api.letsencrypt.org/directory",
            "email": "ops@gpu-sandbox.dev",
            "privateKeySecretRef": {"name": "letsencrypt-production"},
            "solvers": [{"http01": {"ingress": {"class": "nginx"}}}],
        }
    },
}
POOL = {
    "apiVersion": "gpu.getlilac.com/v1alpha1",
    "kind": "GPUPool",
    "metadata": {"name": "b200-gpu-pool", "namespace": "lilac-system"},
    "spec": {
        "nodeSelector": {"nvidia.com/gpu.product": "B200"},
        "cache": {"enabled": True, "capacity": "1000Gi"},
        "workloads": {"inference": True},
    },
}
OPERATOR = ByHand("gpu-operator", "v26.7.0", "gpu-operator")
LILAC = ByHand("lilac-gpu-operator", "0.3.5", "lilac-system", {"apiKey": API_KEY, "clusterName": "my-gpu-cluster"})

GUIDES = {
    "mokka": Guide(
        [ByHand("nvml-mock", "0.3.0", "mokka"), ByHand("gpu-operator", "v26.3.3", "gpu-operator", MOCK_OVERLAY)],
        nodes={"distribution": "kind", "gpu": None},
    ),
    "rke2": Guide(
        [ByHand("gpu-operator", "v24.6.1", "gpu-operator", RKE2_VALUES)],
        nodes={"distribution": "rke2", "host_driver": True},
    ),
    "greenthread": Guide(
        [
            ByHand("gpu-operator", "v25.10.1", "gpu-operator", {"devicePlugin": OFF, "driver": ON, "toolkit": ON}),
            ByHand("nvidia-dra-driver-gpu", "25.12.0", "nvidia-dra-driver-gpu", DRA_VALUES),
            ByHand("ingress-nginx", "4.15.1", "ingress-nginx"),
            ByHand("cert-manager", "v1.21.1", "cert-manager", {"crds": ON}),
            ByHand("kube-prometheus-stack", "88.5.3", "monitoring", name="kube-prom"),
        ],
        [ISSUER],
        {"distribution": "eks"},
    ),
    "lilac": Guide([OPERATOR, LILAC], [POOL], {"gpu": "B200"}),
}
