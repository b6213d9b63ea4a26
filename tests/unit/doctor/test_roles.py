"""Doctor knows each part of the platform by its usual names, and a snapshot keeps what doctor reads of it."""

import pytest

from gpu_platform.cluster.components import is_platform
from gpu_platform.doctor.model import roles

PARTS = {  # The workload's name, which is also its `app` label, and its first container's.
    roles.CUDA_TEST: ("nvidia-cuda-validator", "nvidia-cuda-validator"),
    roles.PLUGIN_TEST: ("nvidia-device-plugin-validator", "nvidia-device-plugin-validator"),
    roles.VALIDATOR: ("nvidia-operator-validator", "nvidia-operator-validator"),
    roles.DRIVER: ("nvidia-driver-daemonset", "nvidia-driver-ctr"),
    roles.TOOLKIT: ("nvidia-container-toolkit-daemonset", "nvidia-container-toolkit-ctr"),
    roles.MPS: ("nvidia-device-plugin-mps-control-daemon", "mps-control-daemon-ctr"),
    roles.GFD: ("gpu-feature-discovery", "gpu-feature-discovery"),
    roles.PLUGIN: ("nvidia-device-plugin-daemonset", "nvidia-device-plugin"),
    roles.EXPORTER: ("nvidia-dcgm-exporter", "nvidia-dcgm-exporter"),
    roles.DCGM: ("nvidia-dcgm", "nvidia-dcgm-ctr"),
    roles.MIG_MANAGER: ("nvidia-mig-manager", "nvidia-mig-manager"),
    roles.STATUS_EXPORTER: ("nvidia-node-status-exporter", "nvidia-node-status-exporter"),
    roles.INSTALLER: ("nvidia-driver-installer", "pause"),
    roles.MOKKA: ("nvml-mock", "nvml-mock"),
    roles.DRA_PLUGIN: ("nvidia-dra-driver-gpu-kubelet-plugin", "gpus"),
    roles.DRA_CONTROLLER: ("nvidia-dra-driver-gpu-controller", "compute-domain"),
    roles.NFD_WORKER: ("gpu-operator-node-feature-discovery-worker", "worker"),
    roles.NFD_MASTER: ("gpu-operator-node-feature-discovery-master", "master"),
    roles.LILAC: ("lilac-gpu-operator", "operator"),
    roles.OPERATOR: ("gpu-operator", "gpu-operator"),
    roles.GREENTHREAD: ("greenthread-controller", "controller"),
    roles.BY_STEP["cert-manager"]: ("cert-manager", "cert-manager-controller"),
    roles.BY_STEP["ingress"]: ("traefik", "traefik"),
    roles.PROMETHEUS: ("prometheus", "prometheus"),
}


@pytest.mark.parametrize("role", PARTS, ids=lambda role: role.title)
def test_a_pod_with_a_role_is_not_redacted_as_a_users(role):
    name, container = PARTS[role]
    labels, spec = {"app": name}, {"containers": [{"name": container, "image": "mirror.test/renamed:v1"}]}
    assert roles.role_of(name, labels, spec) is role
    assert is_platform({"metadata": {"name": name, "labels": labels}, "spec": spec})


def test_every_role_that_is_declared_is_looked_for():
    declared = {role for role in vars(roles).values() if isinstance(role, roles.Role)}
    assert declared <= {*PARTS, roles.USER, roles.OTHER} <= {*roles.ROLES}
    assert set(roles.ROLES) == declared | set(roles.BY_STEP.values())


@pytest.mark.parametrize("name", ["web-controller", "csi-kubelet-plugin", "my-gpu-operator-notes", "a n=nvidia-dcgm"])
def test_a_name_that_only_resembles_a_part_has_no_role(name):
    assert roles.role_of(name, {}, {"containers": [{"name": "gpus", "image": "team.test/train:v1"}]}) is None
