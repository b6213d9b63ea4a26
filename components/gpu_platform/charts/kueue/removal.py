"""Lets Kueue be uninstalled.

While Helm deletes the chart's ClusterRoles, Kubernetes can write the two aggregated ones back, with no owner.
Helm would then wait for them until its timeout, and refuse to install Kueue again.
"""

from collections.abc import Iterator

from gpu_platform.core.impact import harmless
from gpu_platform.core.steps import Manifest, manifest

GUARD = "kueue-roles-binding"
"""The release comes after this step, so the guard outlasts it."""
LOWEST_KUBERNETES = 30
"""The first minor version that serves admission policies at v1."""
_API = "admissionregistration.k8s.io/v1"
_NAME = "gpu-platform-kueue-roles"
_POLICY, _BINDING = "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"
_IS_AGGREGATED = "object.metadata.name.matches('-batch-(admin|user)-role$')"
_BY_ANOTHER = (
    "!has(request.options.fieldManager) || request.options.fieldManager != 'clusterrole-aggregation-controller'"
)

IMPACT = dict.fromkeys((_POLICY, _BINDING), (harmless("*", "This only matters while Kueue is uninstalled."),))


def guard_steps() -> Iterator[Manifest]:
    rule = {
        "apiGroups": ["rbac.authorization.k8s.io"],
        "apiVersions": ["v1"],
        "operations": ["CREATE"],
        "resources": ["clusterroles"],
    }
    policy = {
        "failurePolicy": "Ignore",
        "matchConstraints": {"resourceRules": [rule]},
        "matchConditions": [{"name": "kueue", "expression": _IS_AGGREGATED}],
        "validations": [{"expression": _BY_ANOTHER, "message": "this role of Kueue's was deleted, and stays so"}],
    }
    yield Manifest("kueue-roles-policy", manifest(_API, _POLICY, _NAME, None, spec=policy))
    binding = {"policyName": _NAME, "validationActions": ["Deny"]}
    yield Manifest(GUARD, manifest(_API, _BINDING, _NAME, None, spec=binding), after=("kueue-roles-policy",))
