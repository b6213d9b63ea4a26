"""The pull request comment leads with the verdict, fits, and keeps users' text inert."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from gpu_platform.commands.impact.markdown import COMMENT_BYTES, LEAST_BYTES, render
from support.previews import node, pod, report_of, upgrade

NEW_DRIVER = {"driver": {"version": "580.105.08"}}
PIECES = ["|", "\\", "`", "``", "\n", "\r", " ", "<b>", "<!--", "@team", "#1", "[a](b)", "www.a.io", "*", "_", "\ud800"]


def test_it_leads_with_the_verdict_and_has_the_old_and_new_values():
    text = render(report_of(upgrade({}, NEW_DRIVER), cluster=[node("a"), pod("train", "a")]))
    assert text.startswith("## GPU impact: evicts (stack `prod`)\n\nRunning GPU work will be stopped. It reaches 1 ")
    assert "| `values.driver.version` | `580.126.20` | `580.105.08` |" in text
    assert "| `a` | `ml/train` | `nvidia.com/gpu=1` |" in text


def test_of_a_long_text_it_shows_the_line_that_changes():
    lines = [f"DCGM_FI_{n}, gauge, help" for n in range(40)]
    old, new = ({"dcgmExporter": {"config": {"data": "\n".join([*lines, last])}}} for last in ("OLD", "NEW"))
    assert "| `OLD` | `NEW` |" in render(report_of(upgrade(old, new)))


def test_a_huge_report_fits_with_the_gravest_first_and_says_what_was_cut():
    labels = {"gfd": {f"key{n}": "é" * 300 for n in range(400)}}
    cluster = [item for n in range(600) for item in (node(f"node-{n}"), pod(f"job-{n}", f"node-{n}"))]
    report = report_of(upgrade({}, labels | NEW_DRIVER), cluster=cluster)
    for limit in (LEAST_BYTES, COMMENT_BYTES):
        text = render(report, limit)
        assert len(text.encode()) <= limit
        assert "580.105.08" in text
        assert f"{400 - text.count('| restarts |')} more changes" in text
        assert f"{600 - text.count('ml/job-')} more pods" in text
        assert "600 rounds" in text


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join))
def test_text_from_the_program_or_the_cluster_only_appears_as_code(text):
    driver = {"upgradePolicy": {"waitForCompletion": {"podSelector": text}}, text: text}
    diagnostics = [{"severity": "error", "message": text}]
    cluster = [node(text), pod(text, text, owned=False)]
    report = report_of(upgrade({}, {"driver": driver}), cluster=cluster, diagnostics=diagnostics)

    tokens = MarkdownIt().enable("table").parse(render(report))
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} <= {"text", "code_inline", "strong_open", "strong_close"}
    assert not re.search(r"[@<#*|`]|www", "".join(child.content for child in inline if child.type == "text"))
    assert sum(token.type == "tr_open" for token in tokens) == 1 + len(report.changes) + 2
