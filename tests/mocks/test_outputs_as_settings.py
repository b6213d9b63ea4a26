"""Any setting that does not decide which resources exist may be an Output."""

from typing import get_origin

import pulumi
import pytest

from gpu_platform import DraDriver, GpuOperator, GpuPlatform, ImageSettings, IngressController, PlatformSettings
from gpu_platform.core.fields import PLAIN
from gpu_platform.core.shapes import alternatives, marks, model_of, type_at
from gpu_platform.deploy.two_pass_plan import passes_through, stand_ins_for
from gpu_platform.testing import UNKNOWN, Secret, record
from support.full_stacks import FULL_STACKS, IMAGES
from support.programs import inputs_of, output_of_a_resource
from support.samples import EDGE


def open_types(annotation, key=""):
    """Each setting that is not marked as plain, with its type."""
    if PLAIN in marks(annotation):
        return
    if model := model_of(annotation):
        for field in model.model_fields.values():
            yield from open_types(field.rebuild_annotation(), f"{key}.{field.alias}")
    elif any(get_origin(option) in (dict, tuple) for option in alternatives(annotation)):
        yield from open_types(type_at(annotation, 0), f"{key}[]")
    else:
        yield key, annotation


def as_outputs(value, annotation=PlatformSettings):
    if PLAIN in marks(annotation):
        return value
    if isinstance(value, dict):
        return {key: as_outputs(item, type_at(annotation, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [as_outputs(item, type_at(annotation, 0)) for item in value]
    return pulumi.Output.from_input(value)


def may_be_output(annotation):
    return passes_through(annotation) or len(stand_ins_for(annotation)) > 1


def test_every_setting_is_plain_or_may_be_an_output():
    refused = [key for key, annotation in open_types(PlatformSettings) if not may_be_output(annotation)]
    assert refused == [], "Mark it Plain, or give two_pass_plan.py stand-ins of its type."


@pytest.mark.parametrize("name", ["gpus-v26.7.0", "dra", "mock", "greenthread", "lilac"])
def test_outputs_give_the_resources_that_their_values_do(name):
    settings = FULL_STACKS[name] | (IMAGES if name == "dra" else {})
    plain = record(lambda: GpuPlatform("gpu", settings))
    assert inputs_of(record(lambda: GpuPlatform("gpu", as_outputs(settings)))) == inputs_of(plain)


def test_an_unknown_registry_hides_only_the_images():
    def program():
        GpuOperator("gpus", {"images": ImageSettings(registry=output_of_a_resource())})

    made = record(program, preview=True)
    release = made.release("gpu-operator")
    assert (release.inputs["values"]["driver"]["repository"], release.inputs["version"]) == (UNKNOWN, "v26.7.0")
    assert release.inputs["values"]["driver"]["enabled"] is True
    assert "stand-in" not in repr(made.resources)
    assert made.one("Thing").urn in release.dependencies


def test_an_unknown_class_reaches_the_controller_and_the_issuer():
    made = record(lambda: GpuPlatform("gpu", EDGE | {"ingress": {"className": output_of_a_resource()}}), preview=True)
    assert made.release("traefik").inputs["values"]["ingressClass"]["name"] == UNKNOWN
    assert UNKNOWN in str(made.one("kubernetes:cert-manager.io/v1:ClusterIssuer").inputs)
    assert "stand-in" not in repr(made.resources)


def test_a_components_output_follows_an_output_that_it_was_given():
    seen = []
    record(lambda: IngressController("i", {"class_name": output_of_a_resource("edge")}).class_name.apply(seen.append))
    assert seen == ["edge"]


def test_an_output_passes_along_a_link():
    def program():
        driver = {"mode": "preinstalled", "root": output_of_a_resource("/opt/nvidia")}
        DraDriver("dra", {"operator": GpuOperator("gpus", {"allocation": "dra", "driver": driver})})

    assert record(program).release("nvidia-dra-driver-gpu").inputs["values"]["nvidiaDriverRoot"] == "/opt/nvidia"


def test_what_is_made_from_a_secret_output_is_secret():
    made = record(lambda: GpuOperator("gpus", {"images": {"registry": pulumi.Output.secret("hush.test/gpu")}}))
    assert made.release("gpu-operator").inputs["values"]["driver"]["repository"] == Secret("hush.test/gpu/nvidia")
    assert "hush" not in repr(made.resources)


def test_a_url_with_a_password_is_secret_even_from_an_open_output():
    made = record(lambda: GpuOperator("gpus", {"driver": {"proxy": {"http": output_of_a_resource("http://a:hush@b")}}}))
    assert "hush" not in repr(made.under("gpus").resources)


def test_a_bad_value_is_refused_once_known_and_a_secret_one_is_not_shown():
    with pytest.raises(pulumi.RunError, match=r"className: .* is not a Kubernetes name") as raised:
        record(lambda: IngressController("i", {"class_name": pulumi.Output.secret("Hush Hush")}))
    assert "Hush" not in str(raised.value)
