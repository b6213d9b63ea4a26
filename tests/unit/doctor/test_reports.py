"""Public reports of failed installs, rebuilt as clusters. In each, the right cause comes first and stands alone."""

import pytest

from support.clusters import NO_RUNTIME, Cluster, alarms, state

DRA = {"on": ["dra"], "off": ["devicePlugin"]}
PULL = 'Failed to pull image "{0}": failed to resolve reference "{0}": {0}: not found'
BUILDING = "Updating the package cache...\nResolving Linux kernel version...\n"
REPORTS = []


def report(code, *words):
    """Registers a broken cluster, with the code and some words that its first finding must have."""

    def register(build):
        REPORTS.append(pytest.param(build, code, words, id=build.__name__))
        return build

    return register


def with_env(cluster, section, **variables):
    cluster.policy["spec"][section]["env"] = [{"name": name, "value": value} for name, value in variables.items()]
    return cluster


def container_of(cluster, part, group="containers"):
    return cluster.daemon_sets[part]["spec"]["template"]["spec"][group][0]


def unpullable(cluster, tag):
    image = container_of(cluster, "driver")["image"] = f"nvcr.io/nvidia/driver:{tag}"
    return cluster.fail("driver", how="pull", message=PULL.format(image))


def refused(cluster, part, message):
    cluster.fail(part).evict(part, "gpu-1", "gpu-2", still_wanted=True)
    cluster.event(cluster.daemon_sets[part], "FailedCreate", f"Error creating: pods is forbidden: {message}")
    return cluster


def with_prometheus(cluster, **selectors):
    cluster.add("Prometheus", "main", "monitoring", spec={"serviceMonitorNamespaceSelector": {}} | selectors)
    return cluster


@report("containerd-socket", "CONTAINERD_SOCKET=/run/k3s/containerd/containerd.sock", "unable to dial")
def r01_default_socket_on_rke2():
    log = "unable to dial: dial unix /runtime/sock-dir/containerd.sock: connect: no such file or directory"
    return Cluster(distribution="rke2").fail("toolkit", log=log)


@report("containerd-template", "config.toml.tmpl")
def r02_config_template():
    config = "/var/lib/rancher/rke2/agent/etc/containerd/config.toml.tmpl"
    socket = "/run/k3s/containerd/containerd.sock"
    return with_env(Cluster(distribution="rke2"), "toolkit", CONTAINERD_CONFIG=config, CONTAINERD_SOCKET=socket)


@report("dra-gpus-disabled", "resources.gpus.enabled=true", "gpuResourcesEnabledOverride")
def r03_compute_domains_only():
    cluster = Cluster(**DRA)
    container_of(cluster, "dra")["name"] = "compute-domains"
    cluster.device_class["metadata"]["name"] = "compute-domain-daemon.nvidia.com"
    for node in ("gpu-1", "gpu-2"):
        cluster.withdraw(node)
    return cluster


@report("allocator-conflict", "devicePlugin.enabled=false")
def r04_plugin_and_dra():
    return Cluster(on=["dra"], distribution="eks")


@report("dra-driver-root", "/home/kubernetes/bin/nvidia")
def r05_default_root_on_gke():
    cluster = Cluster(on=["dra"], off=["devicePlugin", "driver"], distribution="gke")
    container_of(cluster, "dra", "initContainers")["env"][0]["value"] = "/"
    return cluster.fail("dra", "init-container", "running", log="nvidia-smi: not found\nCheck failed.")


@report("mig-strategy", "mig.strategy=mixed")
def r06_single_strategy_on_unequal_slices():
    return Cluster().fail("devicePlugin", log="panic: More than one MIG device type present on node")


@report("metrics-not-scraped", "dcgmExporter.serviceMonitor.enabled=true")
def r07_no_service_monitor():
    return with_prometheus(Cluster(), serviceMonitorSelector={})


@report("monitor-not-selected", "release", "serviceMonitorSelectorNilUsesHelmValues")
def r07_monitor_lacks_the_release_label():
    cluster = with_prometheus(Cluster(), serviceMonitorSelector={"matchLabels": {"release": "kube-prom"}})
    cluster.add("ServiceMonitor", "nvidia-dcgm-exporter", "gpu-operator", spec={})
    return cluster


@report("acme-email", "certificates.email")
def r08_placeholder_email():
    cluster = Cluster()
    said = "Failed to register ACME account: 400 urn:ietf:params:acme:error:invalidContact: Error creating new account"
    cluster.add("ClusterIssuer", "le", status={"conditions": [state("Ready", False, "ErrRegisterACMEAccount", said)]})
    cluster.add(
        "Certificate", "a", "b", spec={"issuerRef": {"name": "le"}}, status={"conditions": [state("Ready", False)]}
    )
    return cluster


@report("driver-image", "debian13", "Debian GNU/Linux 13")
def r09_no_image_for_the_os():
    return unpullable(Cluster(osImage="Debian GNU/Linux 13 (trixie)"), "580.105.08-debian13")


@report("precompiled-image", "usePrecompiled=false")
def r10_no_image_for_the_kernel():
    return unpullable(Cluster(), "535-5.15.0-100-generic-ubuntu22.04")


@report("host-driver-present", "driver.enabled=false", "nvidia-container-runtime")
def r11_node_image_has_a_driver():
    cluster = Cluster(1, distribution="aks")
    cluster.evict("driver", "gpu-1")
    cluster.label("gpu-1", gpu_deploy_driver="pre-installed")
    return cluster


@report("containerd-config", "RUNTIME_CONFIG_SOURCE=file")
def r12_toolkit_kills_containerd_2():
    cluster = Cluster(distribution="aks", containerRuntimeVersion="containerd://2.3.2")
    cluster.fail("validator", "driver-validation", "creating", message=NO_RUNTIME)
    for name in ("gpu-1", "gpu-2"):
        cluster.nodes[name]["status"]["conditions"] = [
            state("Ready", False, "KubeletNotReady", "container runtime is down")
        ]
    return cluster


@report("taint-not-tolerated", "nvidia.com/gpu=true:NoSchedule", "node-feature-discovery.worker.tolerations")
def r13_nfd_tolerates_another_value():
    cluster = Cluster(0, distribution="eks")
    nfd = cluster.daemon_sets["nfd"]["spec"]["template"]["spec"]
    nfd["tolerations"] = [{"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}]
    cluster.add_node("ip-10-0-1-5", served=False, taint={"key": "nvidia.com/gpu", "value": "true"})
    cluster.report("NoGPUNodes")
    return cluster


@report("critical-pod-quota", "ResourceQuota", "system-node-critical")
def r14_gke_refuses_critical_pods():
    scopes = "insufficient quota to match these scopes: [{PriorityClass In [system-node-critical]}]"
    return refused(Cluster(**DRA, distribution="gke"), "dra", scopes)


@report("controller-needs-control-plane", "controller.affinity=null")
def r15_controller_wants_a_control_plane():
    cluster = Cluster(**DRA, distribution="eks")
    term = {"matchExpressions": [{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
    pod = cluster.deploy("nvidia-dra-driver-gpu-controller", "nvidia-dra-driver-gpu", affinity=affinity)
    del pod["spec"]["nodeName"]
    pod["status"] = {"phase": "Pending", "conditions": [state("PodScheduled", False, "Unschedulable", "0/3 nodes")]}
    return cluster


@report("dra-kubernetes", "1.34.2", "is not registered")
def r16_kubernetes_1_34_1():
    cluster = Cluster(**DRA, version="1.34.1")
    pod = cluster.start(cluster.deployment, "gpu-1")
    pod["metadata"] |= {"name": "train", "labels": {}, "ownerReferences": []}
    pod["spec"] |= {"containers": [{"name": "main", "image": "a"}], "resourceClaims": [{"name": "gpu"}]}
    pod["status"] = {"phase": "Pending"}
    cluster.event(pod, "FailedPrepareDynamicResources", "DRA driver compute-domain.nvidia.com is not registered")
    return cluster


@report("pod-security", "pod-security.kubernetes.io/enforce=privileged")
def r17_privileged_pods_refused():
    return refused(Cluster(), "driver", "PodSecurityPolicy: unable to admit pod: Host PID is not allowed to be used")


@report("monitor-crd-missing", "couldn't find ServiceMonitor CRD")
def r18_monitor_without_its_crd():
    cluster = Cluster()
    cluster.policy["spec"]["dcgmExporter"]["serviceMonitor"] = {"enabled": True}
    cluster.report("OperandNotReady", "ClusterPolicy is not ready, states not ready: [state-dcgm-exporter]")
    cluster.log(cluster.operator, '{"level":"error","error":"couldn\'t find ServiceMonitor CRD"}')
    return cluster


@report("solver-ingress-class", "`nginx`", "public", "404")
def r19_solver_names_the_wrong_class():
    cluster, solver = Cluster(distribution="microk8s"), {"http01": {"ingress": {"class": "nginx"}}}
    cluster.add("IngressClass", "public")
    cluster.add(
        "ClusterIssuer", "le", spec={"acme": {"solvers": [solver]}}, status={"conditions": [state("Ready", True)]}
    )
    waiting = {"state": "pending", "reason": "Waiting for HTTP-01 propagation: wrong status code '404', expected '200'"}
    cluster.add("Challenge", "web", "team", spec={"solver": solver}, status=waiting)
    return cluster


@report("kernel-headers", "Could not resolve Linux kernel version")
def r20_no_headers():
    return Cluster().fail("driver", log=BUILDING + "Could not resolve Linux kernel version")


@report("driver-build", "newer `driver.version`")
def r21_driver_too_old():
    return Cluster().fail("driver", log="ERROR: modpost: GPL-incompatible module nvidia.ko uses GPL-only symbol")


@report("package-mirror", "driver.repoConfig.configMapName")
def r22_offline():
    log = "E: Failed to fetch http://archive.ubuntu.com/ubuntu/InRelease\nCould not resolve Linux kernel version"
    return Cluster().fail("driver", log=log)


@report("secure-boot", "Secure Boot")
def r23_unsigned_module():
    log = "ERROR: Unable to load the kernel module 'nvidia.ko'.\n[ 212.4] Loading of unsigned module is rejected"
    return Cluster(distribution="gke").fail("driver", log=log)


@report("fabric-manager", "nvidia-fabricmanager")
def r24_no_fabric_manager():
    cluster = Cluster(1, off=["driver"])
    cluster.hold(cluster.pods["validator", "gpu-1"], "cuda-validation", log="pod is currently in Pending phase")
    spec = {
        "initContainers": [{"name": "cuda-validation", "image": "v"}],
        "containers": [{"name": "done", "image": "v"}],
    }
    template = {"metadata": {"labels": {"app": "nvidia-cuda-validator"}}, "spec": spec}
    owner = {
        "kind": "DaemonSet",
        "metadata": {"name": "test", "namespace": "gpu-operator"},
        "spec": {"template": template},
    }
    log = "Failed to allocate device vector A (error code system not yet initialized)!"
    return cluster.hold(cluster.start(owner, "gpu-1"), "cuda-validation", log=log)


@report("driver-mismatch", "Reboot")
def r25_module_and_libraries_differ():
    said = "nvidia-container-cli: initialization error: nvml error: driver/library version mismatch: unknown"
    return Cluster(off=["driver"]).fail("devicePlugin", how="start-error", message=said)


@report("driver-in-use", "Evict")
def r26_driver_cannot_be_unloaded():
    cluster = Cluster().fail("driver", "k8s-driver-manager", nodes=["gpu-1"])
    cluster.label("gpu-1", gpu__driver__upgrade__state="upgrade-done")
    return cluster


@report("kernel-headers")
def rke2_guide_headers_not_found():
    return Cluster().fail("driver", "k8s-driver-manager", log="kernel headers not found")


@report("runtime-missing", "restart containerd")
def rke2_guide_validator_stuck_in_init():
    log = 'error validating toolkit installation: exec: "nvidia-smi": executable file not found in $PATH'
    return Cluster().fail("validator", "toolkit-validation", log=log)


@report("nvml-unavailable", "could not load NVML")
def rke2_guide_no_capacity():
    return Cluster(off=["driver"]).fail("devicePlugin", log="Failed to initialize NVML: could not load NVML library.")


@report("runtime-class-missing", "runtimeClassName: nvidia", "team/train")
def rke2_guide_pods_see_no_devices():
    cluster = with_env(Cluster(), "toolkit", CONTAINERD_SET_AS_DEFAULT="false")
    cluster.deploy("train", "team", container={"resources": {"limits": {"nvidia.com/gpu": "1"}}})
    return cluster


@report("driver-label-stale", "550.90.07", "app=gpu-feature-discovery")
def rke2_guide_wrong_driver_label():
    cluster = Cluster()
    cluster.label("gpu-1", cuda_driver__version_full="550.90.07")
    return cluster


@report("gpu-labels-missing")
def rke2_guide_no_gfd_labels():
    cluster = Cluster()
    del cluster.nodes["gpu-1"]["metadata"]["labels"]["nvidia.com/gpu.product"]
    return cluster


@report("mock-driver-incomplete", "libnvidia-ml.so")
def mokka_guide_validator_crash_loops():
    return Cluster(on=["mokka"], off=["driver", "toolkit"]).fail("validator", "driver-validation", log="")


@report("mock-overlay", "driver.enabled=false")
def mokka_guide_defaults_left_on():
    return Cluster(on=["mokka"]).fail("driver", log="building the module failed")


@report("mock-machine-label", "GFD_MACHINE_TYPE_FILE")
def mokka_guide_machine_is_kind():
    cluster = Cluster(on=["mokka"], off=["driver", "toolkit"])
    cluster.label("gpu-1", gpu_machine="kind")
    return cluster


@report("mock-twice", "other/nvml-mock")
def mokka_guide_second_release():
    cluster = Cluster(on=["mokka"], off=["driver", "toolkit"])
    cluster.add("DaemonSet", "nvml-mock", "other", spec=cluster.daemon_sets["mokka"]["spec"])
    return cluster


@report("node-not-selected", "nvidia.com/dra-kubelet-plugin=true")
def greenthread_guide_node_not_labelled():
    cluster = Cluster(**DRA)
    cluster.daemon_sets["dra"]["spec"]["template"]["spec"]["nodeSelector"] = {"nvidia.com/dra-kubelet-plugin": "true"}
    cluster.label("gpu-1", dra__kubelet__plugin="true")
    cluster.evict("dra", "gpu-2")
    cluster.withdraw("gpu-2")
    return cluster


@report("device-class-missing")
def greenthread_guide_no_device_class():
    cluster = Cluster(**DRA)
    cluster.remove(cluster.device_class)
    return cluster


@report("dra-driver-root", "nvidiaDriverRoot` to /run/nvidia/driver")
def greenthread_guide_root_left_at_default():
    cluster = Cluster(**DRA)
    container_of(cluster, "dra", "initContainers")["env"][0]["value"] = "/"
    return cluster.fail("dra", "init-container", "running")


@report("issuer-not-ready", "no such host")
def greenthread_guide_issuer_not_ready():
    cluster = Cluster()
    cluster.add("ClusterIssuer", "le", status={"conditions": [state("Ready", False, "ErrRegister", "no such host")]})
    return cluster


@report("lilac-disconnected", "lilac.apiKey", "401")
def lilac_guide_not_connected():
    cluster = Cluster()
    cluster.log(cluster.deploy("lilac-gpu-operator", "lilac-system"), "ERROR control plane sync failed status=401")
    return cluster


@report("lilac-pool-empty", "NVIDIA-B200")
def lilac_guide_pool_selects_a_short_name():
    cluster = Cluster()
    cluster.add("GPUPool", "b200", "lilac-system", spec={"nodeSelector": {"nvidia.com/gpu.product": "B200"}})
    return cluster


@pytest.mark.parametrize(("build", "code", "words"), REPORTS)
def test_the_cause_is_the_only_finding(build, code, words):
    found = build().diagnose()
    assert alarms(found) == [code]
    assert [word for word in words if word not in str(found[0])] == []


@pytest.mark.parametrize(
    ("build", "kinds", "code"),
    [
        (r01_default_socket_on_rke2, "Node ClusterPolicy", "containerd-socket"),
        (r01_default_socket_on_rke2, "Pod logs", "containerd-socket"),
        (r03_compute_domains_only, "Node DeviceClass", "dra-gpus-disabled"),
        (r04_plugin_and_dra, "Node ResourceSlice", "allocator-conflict"),
        (r05_default_root_on_gke, "Node Pod", "dra-driver-root"),
        (r06_single_strategy_on_unequal_slices, "Pod logs", "mig-strategy"),
        (r07_no_service_monitor, "Pod Prometheus ClusterPolicy", "metrics-not-scraped"),
        (r08_placeholder_email, "ClusterIssuer", "acme-email"),
        (r09_no_image_for_the_os, "Node ClusterPolicy", "driver-image"),
        (r09_no_image_for_the_os, "Pod", "driver-image"),
        (r12_toolkit_kills_containerd_2, "Node ClusterPolicy", "containerd-config"),
        (r13_nfd_tolerates_another_value, "Node DaemonSet", "taint-not-tolerated"),
        (r14_gke_refuses_critical_pods, "Node DaemonSet", "critical-pod-quota"),
        (r15_controller_wants_a_control_plane, "Pod", "controller-needs-control-plane"),
        (r17_privileged_pods_refused, "DaemonSet Event", "pod-security"),
        (r18_monitor_without_its_crd, "ClusterPolicy", "monitor-crd-missing"),
        (r20_no_headers, "Pod logs", "kernel-headers"),
        (r20_no_headers, "Node Pod", "pod-failing"),
        (r24_no_fabric_manager, "Node Pod logs", "fabric-manager"),
        (r25_module_and_libraries_differ, "Pod", "driver-mismatch"),
        (r26_driver_cannot_be_unloaded, "Node Pod", "driver-in-use"),
    ],
)
def test_a_partial_snapshot_still_shows_the_cause_and_says_what_it_lacks(build, kinds, code):
    found = build().diagnose(only=kinds.split())
    assert alarms(found) == [code]
    assert "not-seen" in [finding.code for finding in found]
