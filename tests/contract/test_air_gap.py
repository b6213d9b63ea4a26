"""On the real charts, a registry moves every image, `mirror` lists each, and every pod can pull it."""

import re

import pytest

from gpu_platform.charts.gpu_operator.versions import CHECKED
from gpu_platform.commands.mirror.inventory import Nodes, inventory
from gpu_platform.core.values import dig
from gpu_platform.plan.planner import make_plan
from support.charts import render
from support.full_stacks import FULL_STACKS, IMAGES, REGISTRY

OPTIONAL = {name: {"enabled": True} for name in ("gds", "gdrcopy", "dcgm", "nodeStatusExporter")}
STACKS = {
    **{version: {"operator": {"version": version, "values": OPTIONAL}} for version in CHECKED},
    **{name: FULL_STACKS[name] for name in ("dra", "mock", "traefik", "nginx", "efa", "fabric", "queues")},
    "pinned-by-hand": {
        "operator": {"values": {"toolkit": {"version": "v1.19.0"}, "gfd": {"version": f"sha256:{'a' * 64}"}}},
        "ingress": {"controller": "nginx", "values": {"defaultBackend": {"enabled": True}}},
        "monitoring": {"values": {"grafana": {"image": {"tag": "13.0.0"}, "imageRenderer": {"enabled": True}}}},
    },
}
REFERENCE = re.compile(r"(?:--[\w-]+=)?((?:[\w-]+\.)+[a-z]+(?::\d+)?/[\w./-]+(?::\w[\w.-]*|@sha256:\w+)+)")

pytestmark = [pytest.mark.upstream, pytest.mark.parametrize("name", STACKS)]


def maps(tree):
    if isinstance(tree, dict):
        yield tree
    for child in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from maps(child)


def images_in(item):
    """Each image with whether it will run: `image` fields, and whole texts that look like one, as in args and env."""
    if item["kind"] == "ClusterPolicy":
        yield from operand_images(item["spec"], is_on=True)
    elif item["kind"] != "CustomResourceDefinition":
        for fields in maps(item):
            texts = [text for value in fields.values() for text in (value if isinstance(value, list) else [value])]
            yield from ((found[1], True) for text in texts if (found := REFERENCE.fullmatch(str(text))))
            yield from [(fields["image"], True)] if isinstance(fields.get("image"), str) else ()


def operand_images(spec, is_on):
    is_on = is_on and spec.get("enabled", True)
    if "repository" in spec:
        yield f"{spec['repository']}/{spec['image']}{'@' if ':' in spec['version'] else ':'}{spec['version']}", is_on
    for child in spec.values():
        yield from operand_images(child, is_on) if isinstance(child, dict) else ()


def rendered(settings):
    return [(release, item) for release in make_plan(settings).releases.values() for item in render(release)]


def running_images(settings):
    found = {image for _, item in rendered(settings) for image, is_on in images_in(item) if is_on}
    return {image + "-ubuntu22.04" * bool(re.search(r"/(driver|nvidia-fs|gdrdrv):", image)) for image in found}


def test_no_image_points_elsewhere(name):
    images = {image for _, item in rendered(STACKS[name] | IMAGES) for image, _ in images_in(item)}
    assert len(images) > 10
    assert {image for image in images if not image.startswith(f"{REGISTRY}/")} == set()


def test_mirror_lists_each_image_as_it_is_published_and_as_it_is_pulled(name):
    listed = inventory(make_plan(STACKS[name] | IMAGES), Nodes(["ubuntu22.04"]))
    assert listed.missing == []
    published = {re.sub(r":[\w.-]+@", "@", image) for image in running_images(STACKS[name])}
    assert published - {copy.source for copy in listed.images} == set()
    pulled = {re.sub(r"(:[\w.-]+)@.*", r"\1", image) for image in running_images(STACKS[name] | IMAGES)}
    assert pulled - {copy.target for copy in listed.images} == set()


def test_every_pod_has_the_pull_secrets(name):
    objects = [(release, item) for release, item in rendered(STACKS[name] | IMAGES) if release.id != "mokka"]
    accounts = {item["metadata"]["name"]: item for _, item in objects if item["kind"] == "ServiceAccount"}
    lacking = []
    for release, item in objects:
        wanted = ["theirs", f"{release.id}-pull-secret-0a1b2c3d"]
        if item["kind"] == "ClusterPolicy":
            operands = {key: spec for key, spec in item["spec"].items() if "repository" in spec}
            lacking += [key for key, spec in operands.items() if spec.get("imagePullSecrets") != wanted]
        elif pod := dig(item, "spec.template.spec") or (item["kind"] in ("Pod", "Prometheus") and item["spec"]):
            holder = pod if "imagePullSecrets" in pod else accounts.get(pod.get("serviceAccountName"), {})
            if [entry["name"] for entry in holder.get("imagePullSecrets") or ()] != wanted:
                lacking.append(item["metadata"]["name"])
    # The one pod that no value reaches. `check` warns of it.
    assert lacking == (["gpu-operator-node-feature-discovery-prune"] if name.startswith("v24") else [])
