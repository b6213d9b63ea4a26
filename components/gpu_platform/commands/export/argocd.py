"""A bundle for Argo CD: one Application that holds our objects, and an Application for each release, in waves."""

import shlex
from collections.abc import Iterator
from functools import cache
from typing import Any

from gpu_platform.cluster.objects import Object
from gpu_platform.commands.export import health
from gpu_platform.commands.export.bundle import HIDDEN, Bundle, Unit, has_secret, releases_in
from gpu_platform.commands.export.places import Place, login_name, repository_of
from gpu_platform.commands.export.text import as_yaml
from gpu_platform.core.leaves import is_opaque, without_unset
from gpu_platform.core.steps import Release, manifest, secret
from gpu_platform.core.values import Location, merge, walk
from gpu_platform.drift.argocd import application_name

NAMESPACE = "argocd"
_ROOT = "gpu-platform"
_HERE = "https://kubernetes.default.svc"
_KEEP = "Prune=false,Delete=false"
_RETRY = {"limit": 10, "backoff": {"duration": "15s", "factor": 2, "maxDuration": "5m"}}
_WRITTEN_AT_RUN_TIME = (
    {"group": "nvidia.com", "kind": "ClusterPolicy", "jsonPointers": ["/spec/cdi/default"]},
    *(
        {
            "group": "admissionregistration.k8s.io",
            "kind": f"{kind}WebhookConfiguration",
            "jqPathExpressions": [".webhooks[]?.clientConfig.caBundle"],
        }
        for kind in ("Mutating", "Validating")
    ),
    {
        "group": "apiextensions.k8s.io",
        "kind": "CustomResourceDefinition",
        "jsonPointers": ["/spec/conversion/webhook/clientConfig/caBundle"],
    },
)


def files(bundle: Bundle, place: Place) -> dict[str, list[Object]]:
    found = {"application.yaml": [_root(place)], "argocd-cm.patch.yaml": [{"data": health.for_argo()}]}
    for unit, wave in _waves(bundle.units):
        objects = [_application(unit, unit.release, place)] if unit.release else unit.objects
        found[f"manifests/{unit.name}.yaml"] = [_in_wave(item, wave, unit) for item in objects]
    return found


def _waves(units: list[Unit]) -> Iterator[tuple[Unit, int]]:
    """A wave waits for all in the one before. The two drivers can each wait for the other, so they share one."""
    after = {unit.name: unit.after for unit in units}
    drivers = after.keys() & {"operator", "fabric-policy"}
    after |= {driver: {name for each in drivers for name in after[each]} for driver in drivers}

    @cache
    def wave(name: str) -> int:
        return 1 + max(map(wave, after[name]), default=-1)

    return ((unit, wave(unit.name)) for unit in units)


def _in_wave(item: Object, wave: int, unit: Unit) -> Object:
    """A namespace may hold other people's things. An object's CRD may only come with an earlier wave."""
    is_kept = item["kind"] == "Namespace" or bool(unit.release and unit.release.protect)
    options = "ServerSideApply=true,SkipDryRunOnMissingResource=true" + (f",{_KEEP}" if is_kept else "")
    marks = {"argocd.argoproj.io/sync-wave": str(wave), "argocd.argoproj.io/sync-options": options}
    return dict(merge(item, {"metadata": {"annotations": marks}}))


def _root(place: Place) -> Object:
    """It leaves alone the secret parameters that are set on its children."""
    spec = {
        "project": "default",
        "source": {"repoURL": place.repository, "path": f"{place.path}/manifests", "targetRevision": "HEAD"},
        "destination": {"server": _HERE, "namespace": place.namespace},
        "syncPolicy": {"automated": {"prune": True}, "syncOptions": ["RespectIgnoreDifferences=true"], "retry": _RETRY},
        "ignoreDifferences": [
            {"group": "argoproj.io", "kind": "Application", "jsonPointers": ["/spec/source/helm/parameters"]}
        ],
    }
    return manifest("argoproj.io/v1alpha1", "Application", _ROOT, place.namespace, spec=spec)


def _application(unit: Unit, release: Release, place: Place) -> Object:
    """Its values are text, as a null in `valuesObject` is lost."""
    repository, chart = repository_of(release)
    source = {
        "repoURL": repository.removeprefix("oci://"),
        "chart": chart,
        "targetRevision": release.version or "*",
        "helm": {"releaseName": release.name, "values": as_yaml(_without_secrets(unit.values))},
    }
    # One that lacks its secrets must not be installed until someone has set them.
    automated = None if has_secret(unit.values) else {"prune": True}
    options = ["ServerSideApply=true", "RespectIgnoreDifferences=true"]
    # kubectl's own check refuses the ClusterPolicy of operator v25: it lacks a required field that the server fills in.
    options += ["Validate=false"] if release.id == "operator" else []
    spec = {
        "project": "default",
        "source": source,
        "destination": {"server": _HERE, "namespace": release.namespace},
        "syncPolicy": without_unset(automated=automated, syncOptions=options, retry=_RETRY),
        "ignoreDifferences": list(_WRITTEN_AT_RUN_TIME),
    }
    body = manifest("argoproj.io/v1alpha1", "Application", application_name(release), place.namespace, spec=spec)
    body["metadata"] |= {} if release.protect else {"finalizers": ["resources-finalizer.argocd.argoproj.io"]}
    return body


def _without_secrets(tree: Any) -> Any:
    """A list keeps its length, so that a parameter can name an entry by its place."""
    if isinstance(tree, dict):
        return {key: _without_secrets(value) for key, value in tree.items() if not is_opaque(value)}
    return [_without_secrets("" if is_opaque(item) else item) for item in tree] if isinstance(tree, list) else tree


def to_supply(bundle: Bundle, place: Place) -> Iterator[Object]:
    for name, release in {login_name(each): each for _, each in releases_in(bundle) if login_name(each)}.items():
        repository = repository_of(release)[0]
        is_oci = str(repository.startswith("oci://")).lower()
        data = {"type": "helm", "name": name, "url": repository.removeprefix("oci://"), "enableOCI": is_oci}
        login = {"username": HIDDEN, "password": HIDDEN} if release.source.password is not None else {}
        body = secret(place.namespace, data | login, name=name)
        yield merge(body, {"metadata": {"labels": {"argocd.argoproj.io/secret-type": "repository"}}})


def secret_parameters(unit: Unit) -> list[str]:
    """The secret values of a release, as `helm --set` names them."""
    return [_as_parameter(location) for location, leaf in walk(unit.values) if is_opaque(leaf)]


def _as_parameter(location: Location) -> str:
    parts = (f"[{key}]" if isinstance(key, int) else "." + key.replace(".", r"\.") for key in location)
    return "".join(parts).removeprefix(".")


def first_steps(bundle: Bundle, place: Place) -> Iterator[str]:
    yield f"kubectl patch configmap argocd-cm --namespace {place.namespace} --patch-file argocd-cm.patch.yaml"
    yield "kubectl apply --filename application.yaml"
    if bundle.to_supply or any(to_supply(bundle, place)):
        yield "# Create the Secrets below now. The sync waits for them."
    for unit, release in releases_in(bundle):
        if parameters := secret_parameters(unit):
            flags = " ".join(f"--helm-set-string {shlex.quote(f'{name}=SECRET')}" for name in parameters)
            application = f"application.argoproj.io/{application_name(release)} --namespace {place.namespace}"
            yield f"kubectl wait --for=create {application} --timeout=60m  # It comes after the earlier waves."
            yield f"argocd app set {application_name(release)} {flags}"
            yield f"argocd app sync {application_name(release)}"
