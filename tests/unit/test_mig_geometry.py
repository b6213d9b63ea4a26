"""Model names, and which MIG layouts fit."""

import re
from collections import Counter
from functools import cache

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from gpu_platform.charts.gpu_operator.pools.geometry import misfit
from gpu_platform.charts.gpu_operator.pools.models import MIG_MODELS, GpuModel, Profile, models_called


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("H100", ["H100-80GB"]),
        ("h100-80gb", ["H100-80GB"]),
        ("NVIDIA-H100-80GB-HBM3", ["H100-80GB"]),
        ("NVIDIA H100 NVL", ["H100-94GB"]),
        ("a100", ["A100-40GB", "A100-80GB"]),
        ("NVIDIA-A100-SXM4-40GB", ["A100-40GB"]),
        ("A100 80 GB", ["A100-80GB"]),
        ("A30-24GB", ["A30"]),
        ("H200-141GB", ["H200"]),
        ("B200", ["B200"]),
        ("GB200", ["GB200-186GB", "GB200-189GB"]),
        ("Tesla-T4-SHARED", ["T4"]),
        ("nvidia_l40s", ["L40S"]),
        ("A100-64GB", []),
        ("H1000", []),
    ],
)
def test_model_names_are_forgiving_but_never_guessed(name, meant):
    assert [model.name for model in models_called(name)] == meant


@pytest.mark.parametrize(
    ("counts", "why"),
    [
        ({"4g.40gb": 1, "3g.40gb": 1}, None),
        ({"3g.40gb": 1, "1g.10gb": 4}, None),
        ({"1g.20gb": 3, "1g.10gb": 2}, None),
        ({"1g.10gb+me": 1, "1g.10gb": 6}, None),
        ({"2g.20gb": 4}, "8 compute slices"),
        ({"3g.40gb": 2, "1g.10gb": 1}, "9 memory slices"),
        ({"1g.10gb+me": 2}, "media engines"),
        ({"1g.10gb": 10**12}, "compute slices"),
    ],
)
def test_known_h100_layouts(counts, why):
    found = misfit(models_called("H100")[0], counts)
    assert found is None if why is None else why in found


def test_instances_that_add_up_must_also_have_a_place():
    model = GpuModel("X", {"front": Profile(1, 2, (0,)), "whole": Profile(4, 4, (0,))})
    assert "cannot all be placed" in misfit(model, {"front": 2})


@cache
def tilings(model_name, at=0):
    """Every way to fill memory from slice `at` on. It takes sizes from the profiles' names, not from the table."""
    [model] = [model for model in MIG_MODELS if model.name == model_name]
    sizes = {name: [int(number) for number in re.findall(r"\d+", name)] for name in model.profiles}
    compute, gigabytes = max(sizes.values())
    slices = 4 if compute == 4 else 8
    found = {()} if at == slices else set(tilings(model_name, at + 1))
    for name, (needs, memory) in sizes.items():
        width = round(memory / gigabytes * slices)
        if at % width == 0 and at + width <= slices and at + needs <= compute:
            found |= {tuple(sorted((name, *rest))) for rest in tilings(model_name, at + width)}
    return {layout for layout in found if sum("+me" in name for name in layout) <= 1}


@seed(6)
@settings(max_examples=400, deadline=None, database=None)
@given(st.data())
def test_a_layout_passes_exactly_when_it_can_be_laid_out(data):
    model = data.draw(st.sampled_from(MIG_MODELS))
    instances = data.draw(st.lists(st.sampled_from(list(model.profiles)), min_size=1, max_size=9))
    assert (misfit(model, Counter(instances)) is None) == (tuple(sorted(instances)) in tilings(model.name))


@pytest.mark.parametrize("name", ["A30", "H100-80GB"])
def test_one_instance_more_than_any_full_layout_is_refused(name):
    [model] = models_called(name)
    possible = tilings(name)
    for layout in {tuple(sorted((*layout, extra))) for layout in possible for extra in model.profiles}:
        assert (misfit(model, Counter(layout)) is None) == (layout in possible), layout
