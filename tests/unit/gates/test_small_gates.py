"""The issuer and licence gates, and the checks on Helm's records."""

import pytest

from gpu_platform.core.steps import IssuerReady, Licensed
from gpu_platform.gates import issuer, licence, releases
from gpu_platform.plan.planner import make_plan
from support.fake_api import Refusal, item

ACME = "Failed to register ACME account: "
PLAN = make_plan({})


def poll_issuer(api, status, reason="", message="", observed=2):
    ready = {"type": "Ready", "status": status, "reason": reason, "message": message, "observedGeneration": observed}
    api.objects = [item("ClusterIssuer", "ours", metadata={"generation": 2}, status={"conditions": [ready]})]
    return issuer.poll(api.client(), IssuerReady("issuer-ready", "ours", timeout=1))


def test_an_issuer_must_be_ready_for_its_present_spec(api):
    assert not issuer.poll(api.client(), IssuerReady("issuer-ready", "ours", timeout=1)).done
    assert not poll_issuer(api, "True", observed=1).done
    assert not poll_issuer(api, "False", "InvalidURL", observed=1).fatal
    assert poll_issuer(api, "True").done


@pytest.mark.parametrize(
    ("reason", "message", "fatal", "fix"),
    [
        (
            "ErrRegisterACMEAccount",
            f"{ACME}400 urn:ietf:params:acme:error:invalidContact: no",
            True,
            "certificates.email",
        ),
        ("ErrRegisterACMEAccount", f"{ACME}403 urn:ietf:params:acme:error:unauthorized: no", True, "externalAccount"),
        ("ErrRegisterACMEAccount", f"{ACME}429 urn:ietf:params:acme:error:rateLimited: later", True, "restart"),
        ("ErrRegisterACMEAccount", f"{ACME}503 urn:ietf:params:acme:error:serverInternal: busy", False, "can reach"),
        ("ErrRegisterACMEAccount", f"{ACME}dial tcp 192.0.2.1:443: i/o timeout", False, "can reach"),
        ("ErrGetKeyPair", 'Error getting keypair for CA issuer: secrets "root" not found', False, "caSecret"),
        ("ErrInvalidKeyPair", "Error getting keypair for CA issuer: certificate is not a CA", True, "caSecret"),
    ],
)
def test_the_issuer_gate_shows_the_reason_and_stops_only_if_cert_manager_has(api, reason, message, fatal, fix):
    poll = poll_issuer(api, "False", reason, message)
    assert (poll.done, poll.fatal, poll.status) == (False, fatal, f"{reason}: {message}")
    assert fix in poll.findings[0].fix


def poll_licence(api, refusal=None):
    def before(call):
        if refusal and call.method == "POST":
            raise refusal

    api.before = before
    return licence.poll(api.client(), Licensed("licensed", "engine", timeout=1))


def test_an_accepted_dry_run_shows_the_licence_and_creates_nothing(api):
    assert poll_licence(api).done
    assert (api.calls[0].path, api.objects) == ("/apis/greenthread.ai/v1alpha1/namespaces/engine/models", [])


@pytest.mark.parametrize(
    ("status", "message", "words", "fatal"),
    [
        (403, "admission webhook denied the request: greenthread cluster is unlicenced", "not been validated", False),
        (
            422,
            "ValidatingAdmissionPolicy denied request: greenthread cluster is unlicenced",
            "not been validated",
            False,
        ),
        (500, "failed calling webhook: connection refused", "webhook does not answer", False),
        (404, "the server could not find the requested resource", "does not serve Models", False),
        (403, 'User "ci" cannot create resource "models"', "may not create Models", True),
    ],
)
def test_the_licence_gate_waits_with_the_servers_words(api, status, message, words, fatal):
    api.objects = [item("Secret", "greenthread-licence", "engine", data={"cached-jwt": "old"})]
    poll = poll_licence(api, Refusal(status, message))
    assert (poll.done, poll.fatal, poll.findings[0].evidence) == (False, fatal, (message,))
    assert words in poll.status


def test_a_schema_rejection_proves_nothing_so_the_cached_licence_decides(api):
    rejection = Refusal(422, "spec.newField: Required value")
    assert not poll_licence(api, rejection).done
    api.objects = [item("Secret", "greenthread-licence", "engine", data={"cached-jwt": "any"})]
    assert poll_licence(api, rejection).done


def history(*statuses, name="gpu-operator", **stamps):
    """Revisions start at 9, so that they sort differently as text."""
    return [
        item("Secret", f"{name}.v{revision}", "gpu-operator", labels=labels | {"version": str(revision), **stamps})
        for revision, status in enumerate(statuses, 9)
        for labels in [{"owner": "helm", "name": name, "status": status}]
    ]


@pytest.mark.parametrize(
    ("statuses", "command", "then"),
    [
        (["pending-install"], "uninstall gpu-operator", "pulumi up"),
        (["superseded", "deployed", "failed", "pending-upgrade"], "rollback gpu-operator 10", "pulumi up"),
        (["failed", "pending-upgrade"], "rollback gpu-operator 9", "pulumi up"),
        (["deployed", "pending-upgrade", "pending-rollback"], "rollback gpu-operator 9", "pulumi up"),
        (["superseded", "uninstalling"], "uninstall gpu-operator", "pulumi up --refresh"),
    ],
)
def test_a_killed_run_gets_the_command_that_recovers_it(api, statuses, command, then):
    api.objects = history(*statuses)
    (finding,) = releases.before_up(api.client(), releases.histories(api.client(), PLAN))
    assert f"`helm {command} --namespace gpu-operator --kube-context fake`, then run `{then}`" in finding.fix


def test_a_recovered_failed_or_foreign_release_blocks_nothing(api):
    api.objects = [*history("pending-upgrade", "deployed", "failed"), *history("pending-install", name="theirs")]
    assert releases.before_up(api.client(), releases.histories(api.client(), PLAN)) == []


def test_a_failed_release_is_not_finished_and_its_fix_is_a_valid_change():
    operator = PLAN.releases["operator"]
    assert releases.unfinished(operator, "deployed") is None
    timeout = releases.unfinished(operator, "failed").fix.split("--path gpu-platform:operator.timeout ")[1].split()[0]
    assert make_plan({"operator": {"timeout": timeout}}).releases["operator"].timeout > operator.timeout


def test_an_upgrade_is_as_new_as_its_record_although_helm_copies_the_old_stamp_into_its_record():
    labels = {"owner": "helm", "name": "gpu-operator", "version": "2", "modifiedAt": "1000"}
    record = {"metadata": {"namespace": "a", "labels": labels, "creationTimestamp": "1970-01-01T01:00:00Z"}}
    assert releases.helm_histories([record])["a", "gpu-operator"][-1].modified == 3600
