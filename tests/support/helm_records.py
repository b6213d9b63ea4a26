"""Helm's record of a release, as the API server holds it."""

import yaml

from gpu_platform.cluster import records
from support.fake_api import item

PULUMI = "pulumi-resource-kubernetes"


def helm_record(release, *objects, revision=1, by=PULUMI, status="deployed"):
    """`release` has the `name`, `namespace`, `chart`, `version` and `values` of a Release's inputs."""
    name = release["name"]
    content = {
        "name": name,
        "version": revision,
        "info": {"status": status},
        "chart": {"metadata": {"name": release["chart"], "version": release["version"]}},
        "config": release["values"],
        "manifest": yaml.safe_dump_all(objects, explicit_start=True),
    }
    labels = {"owner": "helm", "name": name, "version": str(revision), "status": status}
    written = {"uid": f"{name}-{revision}", "managedFields": [{"manager": by, "fieldsV1": {"f:type": {}}}]}
    fields = {"labels": labels, "metadata": written, "type": "helm.sh/release.v1", "data": records.encode(content)}
    return item("Secret", records.secret_name(name, revision), release["namespace"], **fields)
