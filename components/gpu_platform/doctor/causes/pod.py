"""What can stop any pod of the platform. A hit takes the stage of the pod that it is about."""

from gpu_platform.doctor.hits import Cause, symptom

IMAGE_PULL = Cause(
    "image-pull",
    "cluster",
    "the image of {part} cannot be pulled.",
    "Check its name and tag, that the nodes can reach the registry, and the pull Secret. "
    "`images.registry` moves every image to a mirror.",
    "the chart's `repository`, `version` and `imagePullSecrets` values.",
    permanent=False,
)
OUT_OF_MEMORY = Cause(
    "out-of-memory",
    "cluster",
    "{part} is killed for using more memory than its limit.",
    "Raise its `resources.limits.memory`, in the release's `values`.",
    permanent=False,
)
OPEN_FILES = Cause(
    "inotify-limit",
    "cluster",
    "{part} has run out of inotify instances or open files.",
    "Raise `fs.inotify.max_user_instances` and `fs.inotify.max_user_watches` on the node.",
    permanent=False,
)
UNSCHEDULABLE = symptom(
    "pod-unschedulable",
    "cluster",
    "no node can take {part}.",
    "Add a node that suits it, or change its tolerations, selector or requests in the release's `values`.",
)
POD_FAILING = symptom(
    "pod-failing",
    "cluster",
    "{part} fails in container `{container}`, for a reason that no rule knows.",
    "Read the lines above, and the rest with `kubectl -n {namespace} logs {pod} -c {container} --previous`.",
)
STUCK = symptom(
    "stage-stuck",
    "cluster",
    "stuck waiting for {what}, for a reason that no rule knows.",
    "Look at `kubectl describe` and the log of what is named above, then at the node's kubelet and containerd.",
)
