"""The same kinds of fault, as other systems and versions word them."""

import pytest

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
