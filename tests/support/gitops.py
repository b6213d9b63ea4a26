"""Installs an export's contents in its order, as its tool would. No Argo CD or Flux controller runs."""

import json
import re
from itertools import groupby

from support.charts import documents
from support.stack import eventually

TOKEN = "throwaway-0123456789abcdef"
_ANY_OBJECT = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
_APPLICATION_CRD = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "applications.argoproj.io"},
    "spec": {
        "group": "argoproj.io",
        "scope": "Namespaced",
        "names": {"kind": "Application", "plural": "applications"},
        "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": _ANY_OBJECT}],
    },
}


def supplied_secrets(folder):
    """Those that the export's README asks for, filled in."""
    blocks = re.findall(r"^```yaml\n(.*?)^```", (folder / "README.md").read_text(), re.M | re.S)
    return documents("".join(blocks).replace("SECRET", TOKEN))


class Tool:
    manager = namespace = ""

    def __init__(self, stack, folder):
        self.stack, self.folder, self.secrets = stack, folder, supplied_secrets(folder)

    def apply(self, objects, namespace="default", validate=True):
        """Both tools apply on the server's side, and try again until a CRD is there."""
        if not objects:
            return
        path = self.stack.workspace.folder / "applied.json"
        path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
        self.stack.run("kubectl", "config", "set-context", "--current", f"--namespace={namespace}")
        command = ("kubectl", "apply", "--server-side", f"--field-manager={self.manager}", f"--filename={path}")
        eventually(lambda: self.stack.workspace.run(*command, f"--validate={str(validate).lower()}").returncode == 0)
        self.stack.run("kubectl", "config", "set-context", "--current", "--namespace=default")
        made = {each["metadata"]["name"] for each in objects if each["kind"] == "Namespace"}
        if secrets := [each for each in self.secrets if each["metadata"]["namespace"] in made]:
            self.stack.apply(*secrets)

    def helm(self, command, name, namespace, chart, version, values, *flags):
        files = []
        for index, text in enumerate(values):
            (path := self.stack.workspace.folder / f"values-{index}.yaml").write_text(text)
            files.append(f"--values={path}")
        archives = sorted(self.stack.sandbox.charts.glob(f"{chart}-{version}.tgz"))
        arguments = (command, name, str(archives[-1]), f"--namespace={namespace}", *files, *flags)
        done = self.stack.workspace.run("helm", *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def wait_for_the_operator(self):
        """What our health check for ClusterPolicy waits for."""
        wait = ("kubectl", "wait", "clusterpolicy/cluster-policy", "--timeout=140s")
        self.stack.run(*wait, "--for=jsonpath={.status.state}=ready")


class Flux(Tool):
    manager, namespace = "kustomize-controller", "flux-system"

    def sync(self):
        done = set()
        for unit in documents((self.folder / "units.yaml").read_text()):
            assert {each["name"] for each in unit["spec"].get("dependsOn", ())} <= done
            objects = documents((self.folder.parent / unit["spec"]["path"] / "objects.yaml").read_text())
            if objects[-1]["kind"] == "HelmRelease":
                self._install(objects[-1]["spec"], [*objects, *self.secrets])
            else:
                self.apply(objects)
            done.add(unit["metadata"]["name"])

    def _install(self, spec, objects):
        held = {
            (each["kind"], each["metadata"]["name"]): each.get("data") or each.get("stringData") for each in objects
        }
        values = [held[source["kind"], source["name"]]["values.yaml"] for source in spec["valuesFrom"]]
        chart = spec["chart"]["spec"]
        place = (spec["releaseName"], spec["targetNamespace"], chart["chart"], chart["version"])
        unchecked = str(spec["install"]["disableOpenAPIValidation"]).lower()
        self.helm("install", *place, values, "--wait", f"--disable-openapi-validation={unchecked}")
        if "healthCheckExprs" in spec:
            self.wait_for_the_operator()


class Argocd(Tool):
    manager, namespace = "argocd-controller", "argocd"

    def sync(self):
        self.stack.apply(_APPLICATION_CRD, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "argocd"}})
        objects = [each for path in sorted(self.folder.glob("manifests/*")) for each in documents(path.read_text())]
        for _, members in groupby(sorted(objects, key=_wave), _wave):
            wave = list(members)
            self.apply(wave)
            applications = [each for each in wave if each["kind"] == "Application"]
            for application in applications:
                self._sync(application)
            for application in applications:
                self._wait_for(application)

    def _sync(self, application):
        """It renders the chart, so there is no Helm record. An install's hooks are applied, and not the others."""
        source, namespace = application["spec"]["source"], application["spec"]["destination"]["namespace"]
        line = re.search(
            f"argocd app set {application['metadata']['name']} (.*)", (self.folder / "README.md").read_text()
        )
        secrets = [f"--set-string={name}={TOKEN}" for name in re.findall(r"([^ ']+)=SECRET", line[1] if line else "")]
        apis = ",".join(self.stack.run("kubectl", "api-versions").split())
        flags = ("--include-crds", "--kube-version=1.34.3", f"--api-versions={apis}", *secrets)
        place = (source["helm"]["releaseName"], namespace, source["chart"], source["targetRevision"])
        rendered = documents(self.helm("template", *place, [source["helm"]["values"]], *flags))
        objects = [each for each in rendered if "install" in _annotations(each).get("helm.sh/hook", "install")]
        self.apply([each for each in objects if each["kind"] == "CustomResourceDefinition"])
        self.apply(objects, namespace, "Validate=false" not in application["spec"]["syncPolicy"]["syncOptions"])

    def _wait_for(self, application):
        namespace = application["spec"]["destination"]["namespace"]
        for name in self.stack.names("deployments", f"--namespace={namespace}"):
            self.stack.run("kubectl", "rollout", "status", f"deployment/{name}", f"--namespace={namespace}")
        if application["spec"]["source"]["chart"] == "gpu-operator":
            self.wait_for_the_operator()


def _annotations(item):
    return item["metadata"].get("annotations") or {}


def _wave(item):
    return int(_annotations(item)["argocd.argoproj.io/sync-wave"])


TOOLS = {"argocd": Argocd, "flux": Flux}
