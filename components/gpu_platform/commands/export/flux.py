"""A bundle for Flux: a Kustomization for each unit, which depends on those that the unit comes after."""

from collections.abc import Iterator
from typing import Any

from gpu_platform.cluster.objects import Object
from gpu_platform.commands.export import health
from gpu_platform.commands.export.bundle import HIDDEN, Bundle, Unit, has_secret, releases_in
from gpu_platform.commands.export.places import Place, login_name, repository_of
from gpu_platform.commands.export.text import as_yaml
from gpu_platform.core.fields import seconds
from gpu_platform.core.steps import Release, manifest, secret
from gpu_platform.core.values import flatten, merge, unflatten

NAMESPACE = "flux-system"
_KEEP = {"metadata": {"annotations": {"kustomize.toolkit.fluxcd.io/prune": "disabled"}}}
_WATCHED = {"reconcile.fluxcd.io/watch": "Enabled"}
_VALUES = "values.yaml"
_RETRY = {"crds": "CreateReplace", "strategy": {"name": "RetryOnFailure", "retryInterval": "2m"}}
"""Flux's other strategy uninstalls or rolls back a slow release, which takes the driver from every node."""


def _name(unit: str) -> str:
    return f"gpu-platform-{unit}"


def files(bundle: Bundle, place: Place) -> dict[str, list[Object]]:
    patience = seconds(bundle.plan.settings.readiness.timeout)
    found = {
        "kustomization.yaml": [_listing("units.yaml")],
        "units.yaml": [_kustomization(unit, place, patience) for unit in bundle.units],
    }
    for unit in bundle.units:
        objects = _release_objects(unit, unit.release, place, patience) if unit.release else unit.objects
        kept = [merge(item, _KEEP) if item["kind"] == "Namespace" else item for item in objects]
        found |= {f"{unit.name}/kustomization.yaml": [_listing("objects.yaml")], f"{unit.name}/objects.yaml": kept}
    return found


def _listing(file: str) -> Object:
    return {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": [file]}


def _kustomization(unit: Unit, place: Place, patience: int) -> Object:
    spec: dict[str, Any] = {
        "interval": "10m",
        "retryInterval": "1m",
        "timeout": f"{patience + (unit.release.timeout if unit.release else 0)}s",
        "sourceRef": {"kind": "GitRepository", "name": place.repository},
        "path": f"./{place.path}/{unit.name}",
        "prune": True,
        "wait": True,
        "dependsOn": [{"name": _name(name)} for name in sorted(unit.after)],
        "healthCheckExprs": health.for_flux({item["kind"] for item in unit.objects}),
    }
    spec = {key: value for key, value in spec.items() if value != []}
    return manifest("kustomize.toolkit.fluxcd.io/v1", "Kustomization", _name(unit.name), place.namespace, spec=spec)


def _release_objects(unit: Unit, release: Release, place: Place, patience: int) -> list[Object]:
    """Its values are text in a ConfigMap, as a null in `spec.values` is lost."""
    name, is_operator = _name(unit.name), release.id == "operator"
    values = as_yaml(unflatten(leaf for leaf in flatten(unit.values) if not has_secret(leaf[1])))
    sources = [{"kind": "ConfigMap", "name": f"{name}-values"}]
    sources += [{"kind": "Secret", "name": f"{name}-secret-values"}] if has_secret(unit.values) else []
    chart = {"chart": repository_of(release)[1], "version": release.version or "*"}
    actions = _RETRY | {"disableOpenAPIValidation": release.upgrades_own_crds}
    spec = {
        "interval": "10m",
        "timeout": f"{release.timeout + (patience if is_operator else 0)}s",
        "releaseName": release.name,
        "targetNamespace": release.namespace,
        "storageNamespace": release.namespace,
        "maxHistory": 10,
        "chart": {"spec": chart | {"sourceRef": {"kind": "HelmRepository", "name": name}}},
        "install": actions,
        "upgrade": actions,
        "valuesFrom": sources,
        **({"healthCheckExprs": health.for_flux({"ClusterPolicy", "NVIDIADriver"})} if is_operator else {}),
    }
    helm_release = manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, place.namespace, spec=spec)
    return [
        _repository(name, release, place),
        manifest("v1", "ConfigMap", f"{name}-values", place.namespace, labels=_WATCHED, data={_VALUES: values}),
        merge(helm_release, _KEEP) if release.protect else helm_release,
    ]


def _repository(name: str, release: Release, place: Place) -> Object:
    url, login = repository_of(release)[0], {"name": login_name(release)}
    spec: dict[str, Any] = {"interval": "1h", "url": url, **({"type": "oci"} if url.startswith("oci://") else {})}
    spec |= {"secretRef": login} if release.source.password is not None else {}
    spec |= {"certSecretRef": login} if release.source.ca_file else {}
    return manifest("source.toolkit.fluxcd.io/v1", "HelmRepository", name, place.namespace, spec=spec)


def to_supply(bundle: Bundle, place: Place) -> Iterator[Object]:
    """A list that holds a secret goes into the Secret whole, as Flux does not merge lists."""
    for name, release in {login_name(each): each for _, each in releases_in(bundle) if login_name(each)}.items():
        keys = ["username", "password"] if release.source.password is not None else []
        keys += ["ca.crt"] if release.source.ca_file else []
        yield secret(place.namespace, dict.fromkeys(keys, HIDDEN), name=name)
    for unit, _ in releases_in(bundle):
        if hidden := unflatten(leaf for leaf in flatten(unit.values) if has_secret(leaf[1])):
            body = secret(place.namespace, {_VALUES: as_yaml(hidden)}, name=f"{_name(unit.name)}-secret-values")
            yield merge(body, {"metadata": {"labels": _WATCHED}})


def first_steps(bundle: Bundle, place: Place) -> Iterator[str]:
    yield "kubectl apply --kustomize .  # Not needed if Flux already syncs a folder above this one."
