"""A client that looks again and again reads a long list once."""

import json

import pytest

from support.fake_api import Refusal, item


def node(name, version="1"):
    return item("Node", name, metadata={"resourceVersion": version})


@pytest.fixture
def watched(api):
    """The events that the next watch gets."""
    api.objects, events, answer = [node(f"n{index:03}") for index in range(300)], [], api.answer

    def with_watches(call):
        if "watch" not in call.query:
            return answer(call) | {"metadata": {"resourceVersion": "1"}}
        api.before(call)
        return "".join(f"{json.dumps(event)}\n" for event in events)

    api.answer = with_watches
    return events


def test_later_looks_only_ask_what_has_changed(api, watched):
    client = api.client().following()
    client.list("Node")
    watched += [{"type": "DELETED", "object": node("n000", "2")}, {"type": "ADDED", "object": node("new", "3")}]
    names = [each["metadata"]["name"] for each in client.list("Node")]
    assert (len(names), names[0], names[-1]) == (300, "n001", "new")
    client.list("Node")
    assert [call.query.get("resourceVersion") for call in api.calls] == [None, "1", "3"]


@pytest.mark.parametrize("expired", [True, False])
def test_it_lists_again_when_it_cannot_watch(api, watched, expired):
    def forbid(call):
        if "watch" in call.query and not expired:
            raise Refusal(403)

    client, api.before = api.client().following(), forbid
    client.list("Node")
    watched.append({"type": "ERROR", "object": {"code": 410}})
    api.objects.pop()
    assert len(client.list("Node")) == 299
