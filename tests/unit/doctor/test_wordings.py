"""The same kinds of fault, as other systems and versions word them."""

import re

import pytest

from gpu_platform.doctor.signatures import SIGNATURES
from support.clusters import Cluster, alarms

INSTALLER_HELP = (
    "ERROR: Unable to load the kernel module 'nvidia.ko'. This happens most frequently when it was built with another "
    "gcc, or if another driver, such as nouveau, is present.\nUnable to determine if Secure Boot is enabled\n"
    "nvidia: module verification failed: signature and/or required key missing - tainting kernel"
)


@pytest.mark.parametrize(
    ("part", "log", "code"),
    [
        ("driver", "Error: Unable to find a match: kernel-headers-4.18.0-240.el8.x86_64", "kernel-headers"),
        ("driver", "E: Unable to locate package linux-headers-6.8.0-1-aws", "kernel-headers"),
        ("driver", "E: Failed to fetch http://a/linux-headers-5.4.0_amd64.deb  404  Not Found", "kernel-headers"),
        ("driver", "Error: Failed to download metadata for repo 'rhel-8-appstream'", "package-mirror"),
        ("driver", "Could not retrieve mirrorlist http://mirrorlist.centos.org/?release=7", "package-mirror"),
        ("driver", "Updating the package cache...\nStopping NVIDIA persistence daemon...", "package-mirror"),
        ("driver", "W: Failed to fetch http://a\nnv.c:12:3: error: too few arguments to function", "driver-build"),
        ("driver", "cc: error: unrecognized command-line option '-ftrivial-auto-var-init=zero'", "driver-build"),
        ("driver", "modprobe: ERROR: could not insert 'nvidia': Key was rejected by service", "secure-boot"),
        ("driver", "Kernel module load error: Operation not permitted", "secure-boot"),
        ("driver", "ERROR: It was not signed by a key\n       that is trusted by the kernel.", "secure-boot"),
        ("driver", "make[1]: *** /lib/modules/5.15/build: No such file\nmake: *** [modules] Error 2", "kernel-headers"),
        ("driver", "E: Unable to fetch some archives, maybe run apt-get update", "package-mirror"),
        ("driver", "Errors during downloading metadata for repository 'baseos':", "package-mirror"),
        ("toolkit", "unable to load containerd config: [containerd config dump]: exit status 127", "containerd-config"),
        ("devicePlugin", "all devices must be configured with the same migEnabled value", "mig-strategy"),
        ("driver", INSTALLER_HELP, "module-load"),
        ("driver", INSTALLER_HELP + "\nNVRM: GPU 0000:3b:00.0 is already bound to nouveau.", "gpu-claimed"),
        ("driver", "NVRM: installed in this system requires use of the NVIDIA open kernel modules.", "driver-unsuited"),
        ("driver", "Could not unload NVIDIA driver kernel modules, driver is in use", "driver-in-use"),
        ("toolkit", 'level=fatal msg="unable to load config: unsupported config version: 3"', "containerd-config"),
        ("validator", "Error 802: system not yet initialized", "fabric-manager"),
        (
            "validator",
            "(error code CUDA driver version is insufficient for CUDA runtime version)",
            "cuda-driver-too-old",
        ),
        ("validator", "error creating symlink creator: failed to load NVIDIA kernel modules", "dev-char-symlinks"),
        ("devicePlugin", "Unable to determine the device handle for GPU0000:04:00.0: Unknown Error", "gpu-unhealthy"),
        ("devicePlugin", "failed to create FS watcher: too many open files", "inotify-limit"),
        ("devicePlugin", "specified config a100-shared does not exist", "plugin-config"),
        ("dcgmExporter", "Failed to initialize NVML: Driver/library version mismatch", "driver-mismatch"),
        ("driver", "fixdep: /lib/libc.so.6: version `GLIBC_2.34' not found\nmake: *** [all] Error 2", "glibc-too-old"),
        ("driver", INSTALLER_HELP + "\nNVRM: The NVIDIA vGPU 0000:02:00.0 is not supported", "vgpu-guest-driver"),
        ("driver", INSTALLER_HELP + "\nNVRM: BAR1 is 0M @ 0x0 (PCI:0000:0b:00.0)", "gpu-not-mapped"),
        ("driver", "NVRM: RmFetchGspRmImages: No firmware image found\nRmInitAdapter failed!", "gsp-firmware"),
        ("driver", "modprobe: ERROR: could not insert 'nvidia': Exec format error", "module-load"),
        ("driver", "modprobe: ERROR: could not insert 'nvidia_peermem': Invalid argument", "nic-driver-missing"),
        ("driver", "failed to unmount stale rootfs: device or resource busy", "stale-mount"),
        ("toolkit", "exec /usr/bin/entrypoint.sh: exec format error", "wrong-cpu"),
        ("driver", "Driver version 470.182.03 doesn't support L4 GPU devices.", "driver-unsuited"),
        ("toolkit", "Completed 'cleanup' for containerd\nShutting Down", "runtime-restart"),
        ("toolkit", "mkdir /usr/local/nvidia: read-only file system", "read-only-host"),
        ("toolkit", "flag provided but not defined: -cdi-enabled", "version-skew"),
        ("toolkit", "unable to restart crio: error restarting crio using systemd", "runtime-restart"),
        ("validator", "nvidia-container-cli: ldcache error: open failed: /sbin/ldconfig.real", "toolkit-hook"),
        ("validator", "failed to stat CDI host device /dev/nvidia3: no such file", "cdi-spec"),
        ("devicePlugin", "Failed to initialize NVML: Insufficient Permissions", "gpu-access-denied"),
        ("devicePlugin", "Could not register device plugin: context deadline exceeded", "kubelet-folder"),
        ("devicePlugin", "error waiting for MPS daemon: exit status 1", "mps-daemon"),
        ("gfd", 'no matches for kind "NodeFeature" in version "nfd.k8s-sigs.io/v1alpha1"', "crd-missing"),
        ("gfd", 'nodes "a" is forbidden: User "system:serviceaccount:x:y" cannot get resource', "rbac-denied"),
        ("gfd", "Get https://10.96.0.1:443/api: dial tcp 10.96.0.1:443: i/o timeout", "api-unreachable"),
        ("gfd", "dial tcp 10.96.0.1:443: i/o timeout" + "\nrecovered" * 9 + "\nsomething new", "pod-failing"),
        ("dcgmExporter", "could not find DCGM field; err: unknown ExporterCounter field 'X'", "exporter-counters"),
        ("dcgmExporter", "Attempting to connect to remote hostengine at nvidia-dcgm:5555", "exporter-no-dcgm"),
        ("dcgmExporter", "listen tcp :9400: bind: address already in use", "port-taken"),
        ("dcgmExporter", "E: Failed to fetch, as only the driver's words count here", "pod-failing"),
    ],
)
def test_other_wordings_lead_to_their_cause(part, log, code):
    assert alarms(Cluster().fail(part, log=log).diagnose()) == [code]


@pytest.mark.parametrize(
    ("said", "code"),
    [
        ("manifest for nvcr.io/nvidia/driver:580.105.08-ubuntu21.04 not found: manifest unknown", "driver-image"),
        ("no match for platform in manifest", "driver-image"),
        ("pull access denied, repository does not exist or may require authorization", "image-pull"),
    ],
)
def test_only_a_registry_that_lacks_the_tag_blames_the_driver_image(said, code):
    assert alarms(Cluster().fail("driver", how="pull", message=said).diagnose()) == [code]


@pytest.mark.parametrize(
    ("log", "fix"),
    [
        ("NVRM: installed in this system requires use of the NVIDIA open kernel modules.", "kernelModuleType: open"),
        ("NVRM: installed in this system is not supported by open\n  NVRM: nvidia.ko", "kernelModuleType: proprietary"),
        ("error: cannot delete Pods with local storage: a/b", "--delete-emptydir-data"),
        ("Cannot evict pod as it would violate the pod's disruption budget.", "kubectl get pdb"),
    ],
)
def test_words_that_tell_the_forms_of_a_cause_apart_get_the_one_fix(log, fix):
    assert fix in Cluster().fail("driver", log=log).diagnose()[0].fix


@pytest.mark.parametrize(
    ("part", "log", "fix"),
    [
        ("driver", "modprobe: ERROR: could not insert 'nvidia': Permission denied", "ausearch"),
        ("driver", "*** Failed PREEMPT_RT sanity check. ***\nmake: *** [modules] Error 2", "IGNORE_PREEMPT_RT"),
        ("driver", "gcc: fatal error: Killed signal terminated program cc1", "driver.resources"),
        ("driver", "Err:1 https://a\n  Certificate verification failed: The certificate is NOT trusted", "caBundle"),
        ("driver", "E: Release file for http://a/InRelease is not valid yet (invalid for another 3h)", "NTP"),
        ("driver", "E: Version '535.104.05-1' for 'nvidia-fabricmanager-535' was not found", "newer `driver.version`"),
        ("driver", "Error: Unknown repo: 'rhel-8-for-x86_64-baseos-eus-rpms'", "repoConfig"),
        ("driver", "Error: Unknown repo: 'rhel-8-baseos'\nCurl error (6): Couldn't resolve host", "driver.proxy"),
        ("driver", "request to query NVSwitch device information from NVSwitch driver failed", "NVSwitches through"),
        ("driver", "rmmod: ERROR: Module nvidia_modeset is in use", "kubectl drain"),
        ("toolkit", "open config.toml: no such file\nunable to dial: containerd.sock", "containerdSocket"),
        ("validator", "lstat /run/nvidia/driver/dev/nvidia-uvm: no such file", "nvidia-modprobe"),
        ("devicePlugin", "No devices found. Waiting indefinitely.", "open kernel modules"),
        ("driver", 'failed to mkdir "/sys/devices/system/memory/a": operation not permitted', "standard kernel"),
        ("devicePlugin", "GPU is too old to support healtchecking. Marking it unhealthy", "DP_DISABLE_HEALTHCHECKS"),
        ("devicePlugin", "error waiting for MPS daemon: exit status 1", "Install the device plugin from its chart"),
        ("gfd", 'NodeFeature.nfd.k8s-sigs.io "nvidia-features-for-" is invalid', "NODE_NAME"),
        ("driver", "Unable to find vGPU driver version matching host driver version 550", "hypervisor's vGPU release"),
        ("driver", "ERROR: You appear to be running an X server; please exit X", "display manager"),
        ("driver", "Unable to connect to the server: x509: certificate signed by unknown authority", "NO_PROXY"),
        ("toolkit", "unable to open '/runtime/config-dir/config.toml': is a directory", "CONTAINERD_CONFIG"),
        ("toolkit", 'path "/" is mounted on "/" but it is not a shared or slave mount', "--make-rshared"),
        ("validator", "nvidia-container-cli.real: /lib64/libc.so.6: version `GLIBC_2.27' not found", "-ubi8"),
        ("validator", "nvidia-container-cli.real: initialization error: load library failed", 'root = "/"'),
        ("validator", "createContainer hook #0: fork/exec /usr/bin/nvidia-ctk: no such file", "NVIDIA_CDI_HOOK_PATH"),
        ("validator", 'pods "nvidia-cuda-validator-" is forbidden: violates PodSecurity', "exempt the namespace"),
        ("validator", "WARNING: infoROM is corrupted at gpu 0000:00:08.0", "power it off"),
        ("devicePlugin", "symbol lookup error: undefined symbol: nvmlDeviceGetMemoryInfo_v2", "Raise `driver.version`"),
        ("devicePlugin", "error setting compute mode EXCLUSIVE_PROCESS: exit status 3", "mps-control-daemon"),
        ("dcgmExporter", "Error watching fields: not completed because the affected resource is in use", "Stop the"),
        ("dcgmExporter", "Error getting device information: API version mismatch", "match its version"),
    ],
)
def test_other_forms_of_a_cause_get_the_one_fix(part, log, fix):
    assert fix in Cluster().fail(part, log=log).diagnose()[0].fix


def test_a_line_that_repeats_does_not_crowd_out_the_one_before_it():
    found = Cluster().fail("gfd", log="words never seen" + "\ntrying again" * 20).diagnose()
    assert found[0].evidence[0].splitlines()[1:] == ["words never seen", "trying again"]


@pytest.mark.parametrize("error", ["Key was rejected by service", "an error that nobody has met"])
def test_the_telling_line_is_quoted_whole(error):
    line = f"{'begin ' * 90}{error}{' end' * 90}"
    found = Cluster().fail("driver", log=line + "\ntidying up" * 20).diagnose()
    assert line in found[0].evidence[0].splitlines()


def test_a_vm_with_a_vgpu_is_told_from_a_gpu_that_the_driver_lacks():
    cluster = Cluster().fail("driver", log=INSTALLER_HELP)
    cluster.nodes["gpu-2"]["metadata"]["labels"]["node.kubernetes.io/instance-type"] = "Standard_NV12ads_A10_v5"
    found = {finding.code: finding.subjects for finding in cluster.diagnose()}
    assert found == {"module-load": ("gpu-1",), "vgpu-guest-driver": ("gpu-2",)}


@pytest.mark.parametrize(
    ("part", "log", "fix"),
    [
        ("driver", "bash: line 1: exec: nvidia-gds-driver: not found", "the image that the chart names"),
        ("driver", 'MountVolume.SetUp failed for volume "subscription-config-0"', "subscription-manager"),
        ("validator", "error executing hook `/usr/bin/nvidia-container-runtime-hook` (exit code: 1)", "use runc"),
        ("dra", "error getting memory info for device 0: Not Supported", "Upgrade the DRA driver"),
        ("gfd", "panic: runtime error: index out of range [0] with length 0", "a bug of this version"),
    ],
)
def test_rarer_words_get_a_fix_of_their_own(part, log, fix):
    cluster = Cluster(1, on=["dra"], off=["devicePlugin"])
    assert fix in cluster.fail(part, log=log).diagnose()[0].fix


def test_no_row_has_a_field_that_is_never_filled():
    texts = [text for row in SIGNATURES for text in (row.summary.replace("{part}", ""), row.fix)]
    assert [text for text in texts if re.search(r"\{\w+\}", text)] == []
