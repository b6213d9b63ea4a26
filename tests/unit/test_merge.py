"""How raw values merge over ours."""

import copy

from hypothesis import given, settings
from hypothesis import strategies as st

from gpu_platform.core.values import Values, dig, flatten, merge

KEYS = st.sampled_from("abc")
LEAVES = st.none() | st.booleans() | st.integers(0, 2) | st.lists(st.integers(0, 2), max_size=2)
TREES = st.dictionaries(KEYS, st.recursive(LEAVES, lambda inner: st.dictionaries(KEYS, inner), max_leaves=6))


@settings(derandomize=True, deadline=None)
@given(TREES, TREES)
def test_every_raw_leaf_survives_and_neither_side_is_changed(ours, raw):
    before = copy.deepcopy((ours, raw))
    merged = merge(ours, raw)
    assert all(dig(merged, path, "absent") == leaf for path, leaf in flatten(raw) if leaf != {})
    assert all(merged[key] == ours[key] for key in ours.keys() - raw.keys())
    assert merge(merged, raw) == merged
    assert (ours, raw) == before


def test_env_lists_merge_by_name_and_an_empty_one_clears():
    ours = {"env": [{"name": "A", "value": "1"}, {"name": "B", "value": "1"}]}
    raw = {"env": [{"name": "A", "valueFrom": {}}, {"name": "C", "value": "2"}]}
    assert merge(ours, raw)["env"] == [raw["env"][0], ours["env"][1], raw["env"][1]]
    assert merge(ours, {"env": []}) == {"env": []}


def test_unset_false_and_null_are_three_things():
    values = Values()
    values.set("unset", None)
    values.set("off", False)
    assert merge(values.tree, {"cleared": None}) == {"off": False, "cleared": None}


def test_raw_values_may_repeat_or_extend_a_setting_but_not_undo_it():
    values = Values()
    values.set("a.list", [1], by="setting")
    assert not values.contradicted_by({"a": {"list": [2, 1]}})
    assert values.contradicted_by({"a": {"list": [2]}})
    assert values.contradicted_by({"a": None})
