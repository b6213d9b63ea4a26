"""Near misses of the keys that name the cluster."""

import pytest

from gpu_platform.cli import main


def check(tmp_path, capsys, key):
    path = tmp_path / "Pulumi.site.yaml"
    path.write_text(f"config:\n  {key}: prod\n  gpu-platform:distribution: eks\n")
    return main(["check", "--config", str(path)]), capsys.readouterr().out


@pytest.mark.parametrize(
    ("key", "meant"),
    [
        ("kubernetes:contex", "context"),
        ("k8s:context", "context"),
        ("Kubernetes:context", "context"),
        ("kuberentes:kubeconfig", "kubeconfig"),
        ("kubernetes:kube-context", "context"),
        ("kubernetes:kubeConfig", "kubeconfig"),
        ("kubernetes:clustr", "cluster"),
    ],
)
def test_a_near_miss_is_refused(tmp_path, capsys, key, meant):
    code, out = check(tmp_path, capsys, key)
    assert (code, f"Did you mean `kubernetes:{meant}`?" in out) == (1, True)


@pytest.mark.parametrize(
    "key", ["kubernetes:context", "kubernetes:clusterIdentifier", "kubernetes:enableConfigMapMutable", "eks:cluster"]
)
def test_other_keys_pass(tmp_path, capsys, key):
    assert check(tmp_path, capsys, key)[0] == 0


def test_a_project_called_k8s_may_have_keys_of_its_own(tmp_path, capsys):
    (tmp_path / "Pulumi.yaml").write_text("name: k8s\nruntime: python\n")
    assert check(tmp_path, capsys, "k8s:context")[0] == 0
