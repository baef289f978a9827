"""The manifests against the operator's published models, and against a real API server."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from deploy import jars
from deploy.kubernetes import __main__ as command_line
from deploy.kubernetes.application import CODE, SERVICE_ACCOUNT, SPARK_VERSION
from deploy.kubernetes.image_context import gather
from deploy.locations import ROOT
from tests.platforms.support.installs import conda_programs
from tests.platforms.support.servers import LOOPBACK, Process, free_ports

pytestmark = pytest.mark.platform

MANIFESTS = ROOT / "deploy" / "kubernetes"
VARIANTS = ["cpu", "gpu", "gpu-tuned", "cpu --celeborn", "gpu --celeborn", "cpu --generate"]


@pytest.fixture
def manifest(capsys):
    def render(variant):
        command_line.main([*variant.split(), "--image", "churn-etl:1", "--", "--output-prefix=x/"])
        return json.loads(capsys.readouterr().out)

    return render


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubernetes")
    programs = conda_programs("etcd=3.4.16", "kubernetes-server=1.34.3", "kubernetes-client=1.34.3")
    *etcd_ports, port = free_ports(3)
    clients, peers = (f"http://{LOOPBACK}:{etcd_port}" for etcd_port in etcd_ports)
    subprocess.run(["openssl", "genrsa", "-out", folder / "key.pem", "2048"], check=True)
    (folder / "tokens.csv").write_text("secret,admin,admin,system:masters\n")
    (folder / "kubeconfig").touch()
    etcd = [
        *(programs / "etcd", f"--listen-client-urls={clients}", f"--listen-peer-urls={peers}"),
        *(f"--advertise-client-urls={clients}", f"--initial-advertise-peer-urls={peers}"),
        f"--initial-cluster=default={peers}",
    ]
    api_server = [
        *(programs / "kube-apiserver", f"--etcd-servers={clients}", "--cert-dir=certificates"),
        *(f"--bind-address={LOOPBACK}", f"--advertise-address={LOOPBACK}", f"--secure-port={port}"),
        *("--endpoint-reconciler-type=none", "--service-account-issuer=test"),
        *("--service-account-key-file=key.pem", "--service-account-signing-key-file=key.pem"),
        *("--token-auth-file=tokens.csv", "--authorization-mode=RBAC"),
    ]

    def run(*arguments, stdin=None):
        connection = [
            *(f"--kubeconfig={folder}/kubeconfig", f"--cache-dir={folder}/cache"),
            *(f"--server=https://{LOOPBACK}:{port}", "--token=secret"),
            f"--certificate-authority={folder}/certificates/apiserver.crt",
        ]
        command = [programs / "kubectl", *connection, *arguments]
        return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120)

    with Process(etcd, folder / "etcd.log"), Process(api_server, folder / "api.log") as server:
        server.wait_for(lambda: run("get", "--raw=/readyz").returncode == 0, seconds=120)
        yield run


@pytest.fixture(scope="module")
def apply(kubectl):
    """No package holds the two operators' definitions: KUBERNETES_CRDS names a folder of them.

    They are the definitions of SparkApplication and PodMonitor.
    """
    if not os.environ.get("KUBERNETES_CRDS"):
        pytest.skip("KUBERNETES_CRDS does not name a folder with the operators' definitions")
    created = kubectl("create", "-f", Path(os.environ["KUBERNETES_CRDS"]))
    assert created.returncode == 0, created.stderr
    kubectl("wait", "--for=condition=established", "crd", "--all")
    return lambda text: kubectl("apply", "--validate=strict", "-f", "-", stdin=text)


@pytest.mark.parametrize("variant", VARIANTS)
def test_operators_models_keep_every_field(manifest, variant):
    from kubeflow_spark_api.models import SparkV1beta2SparkApplication

    application = manifest(variant)

    # The models drop what they do not know.
    assert SparkV1beta2SparkApplication.from_dict(application).to_dict() == application


@pytest.mark.parametrize("variant", VARIANTS)
def test_api_server_accepts_the_application(apply, manifest, variant):
    result = apply(json.dumps(manifest(variant)))

    assert result.returncode == 0, result.stderr


def test_api_server_refuses_a_misspelt_field(apply, manifest):
    result = apply(json.dumps(manifest("gpu")).replace('"tolerations"', '"tolerances"'))

    assert "tolerances" in result.stderr
    assert result.returncode == 1


def test_api_server_accepts_the_pod_monitor(apply):
    result = apply((MANIFESTS / "pod-monitor.yaml").read_text())

    assert result.returncode == 0, result.stderr


def test_service_account_may_manage_executors_but_not_read_secrets(kubectl):
    def may(verb, resource):
        account = f"--as=system:serviceaccount:default:{SERVICE_ACCOUNT}"
        answer = kubectl("auth", "can-i", verb, resource, account)
        return answer.stdout.strip() or answer.stderr

    assert may("create", "pods") == "no"
    applied = kubectl("apply", "--validate=strict", "-f", MANIFESTS / "service-account.yaml")

    assert applied.returncode == 0, applied.stderr
    assert [may("create", "pods"), may("deletecollection", "configmaps")] == ["yes", "yes"]
    assert may("get", "secrets") == "no"


def test_image_holds_what_the_application_names(manifest, installation, tmp_path):
    gather(tmp_path, ["celeborn"], installation.archive)
    instructions = [line.split() for line in (MANIFESTS / "Dockerfile").read_text().splitlines()]
    copies = {words[-1]: words[1:-1] for words in instructions if words[:1] == ["COPY"]}
    (base,) = (words[1] for words in instructions if words[:1] == ["FROM"])

    assert base.startswith(f"apache/spark:{SPARK_VERSION}-")
    assert all((tmp_path / source).exists() for sources in copies.values() for source in sources)
    assert (tmp_path / "jars" / jars.fetch(jars.CELEBORN_CLIENT).name).exists()
    in_image = {f"local://{CODE}/{name}" for name in copies[f"{CODE}/"]}
    for spec in (manifest(variant)["spec"] for variant in VARIANTS):
        assert {spec["mainApplicationFile"], *spec["deps"]["pyFiles"]} <= in_image
