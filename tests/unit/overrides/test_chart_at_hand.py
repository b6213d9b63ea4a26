"""A version with no index is checked against the chart in `charts.directory`."""

import tarfile

import pytest

from gpu_platform.plan.indexing.templates import reads
from gpu_platform.plan.planner import make_plan
from support.samples import findings_of

CHART = {
    "Chart.yaml": "{name: traefik, version: VERSION, dependencies: [{name: cache, alias: store}]}",
    "values.yaml": "{replicas: 1, sidecar: {}, store: {use: true}}",
    "values.schema.json": '{"properties": {"replicas": {"type": "integer"}}}',
    "templates/all.yaml": "{{ with .Values.sidecar }}{{ .command }}{{ end }} {{ toYaml .Values.extras }}",
    "charts/cache/Chart.yaml": "{name: cache, version: 1.0.0}",
    "charts/cache/values.yaml": "{capacity: 1Gi}",
}


@pytest.fixture
def stack(tmp_path):
    def make(values, version="99.0.0", packed=False, **files):
        folder = tmp_path / "traefik"
        for name, text in (CHART | files).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text.replace("VERSION", version))
        if packed:
            with tarfile.open(tmp_path / f"traefik-{version}.tgz", "w:gz") as archive:
                archive.add(folder, "traefik")
        (tmp_path / "gpu-operator-v26.7.0.tgz").touch()
        return {"charts": {"directory": str(tmp_path)}, "ingress": {"version": version, "values": values}}

    return make


@pytest.mark.parametrize("packed", [False, True])
def test_its_values_templates_schema_and_subcharts_all_count(stack, packed):
    values = {
        "replicas": "2",
        "sidecar": {"comand": "a"},
        "extras": {"any": 1},
        "store": {"capcity": "2Gi", "use": True},
    }
    found = findings_of(stack(values, packed=packed))
    assert [finding.subjects[0].removeprefix("ingress.values.") for finding in found] == [
        "replicas",
        "sidecar.comand",
        "store.capcity",
    ]


def test_a_shipped_index_wins_over_it(stack):
    assert findings_of(stack({"deployment": {"kind": "DaemonSet"}}, version="41.3.0")) == []


def test_a_chart_that_cannot_be_read_leaves_the_values_unchecked(stack):
    plan = make_plan(stack({"any": 1}, **{"values.yaml": "[not: closed"}))
    assert [finding.code for finding in plan.warnings] == ["values-unchecked"]


@pytest.mark.parametrize(
    ("template", "path", "use"),
    [
        ("{{- if .Values.a.b -}}", "a/b", "tested"),
        ("{{ with .Values.a }}{{ toYaml .b }}{{ end }}", "a/b", "dumped"),
        ("{{ with .Values.a }}{{ if .x }}{{ end }}{{ .b }}{{ end }}", "a/b", "handed"),
        ("{{ $a := .Values.a | default dict }}{{ tpl $a.b $ }}", "a/b", "templated"),
        ('{{ (index $.Values "a.ini" "b-c").d }}', "a.ini/b-c/d", "handed"),
        ('{{ if hasKey .Values.a "b" }}', "a/b", "tested"),
        ("{{ range $key, $value := .Values.a }}", "a", "ranged"),
    ],
)
def test_a_template_is_followed_to_the_values_it_reads(template, path, use):
    assert (tuple(path.split("/")), use) in set(reads(template))


def test_comments_texts_and_closed_blocks_read_nothing():
    template = (
        '{{/* .Values.a */}} .Values.b {{ fail ".Values.c" }}{{ with .Values.d }}{{ else }}{{ .e }}{{ end }}{{ .f }}'
    )
    assert {path for path, _ in reads(template)} == {("d",)}
