"""The manifest and the names of pods, against a real API server and its controllers."""

import json
from pathlib import Path

import pytest

from support.harness import wait_until
from support.installing import run
from support.kubelet import MANIFEST
from support.pushing import NO_PROXY, Pusher, Window
from support.receiver import Receiver
from support.servers import LOOPBACK, Process, accepts, free_ports, program

pytestmark = pytest.mark.slow


def subfolder(folder, name):
    (folder / name).mkdir()
    return folder / name


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    """The cluster has no kubelet, so its pods are made but never run."""
    tools, folder = Path(program("KUBERNETES")), tmp_path_factory.mktemp("cluster")
    store, peer, port = free_ports(3)
    key, config = folder / "key", folder / "config"
    run("openssl", "genrsa", "-out", key)
    (folder / "tokens").write_text("secret,admin,admin,system:masters\n")

    def call(*words, **options):
        common = ["--kubeconfig", config, "--cache-dir", folder / "cache"]
        return run(tools / "kubectl", *common, *words, env=NO_PROXY, **options)

    cluster = {"server": f"https://{LOOPBACK}:{port}", "insecure-skip-tls-verify": True}
    parts = {"cluster": cluster, "user": {"token": "secret"}}
    parts["context"] = {"cluster": "test", "user": "test"}
    lists = {f"{kind}s": [{"name": "test", kind: value}] for kind, value in parts.items()}
    config.write_text(json.dumps(lists | {"current-context": "test"}))
    etcd = f"""{tools}/etcd --listen-client-urls http://{LOOPBACK}:{store}
        --advertise-client-urls http://{LOOPBACK}:{store} --listen-peer-urls http://{LOOPBACK}:{peer}"""
    api = f"""{tools}/kube-apiserver --etcd-servers http://{LOOPBACK}:{store} --cert-dir .
        --bind-address {LOOPBACK} --advertise-address {LOOPBACK} --secure-port {port}
        --endpoint-reconciler-type none --service-cluster-ip-range 10.0.0.0/24
        --token-auth-file {folder}/tokens --service-account-issuer https://localhost
        --service-account-key-file {key} --service-account-signing-key-file {key}"""
    manager = f"""{tools}/kube-controller-manager --kubeconfig {config} --secure-port 0
        --leader-elect=false
        --controllers deployment,replicaset,statefulset,daemonset,job,cronjob,serviceaccount"""

    def is_ready():
        return not call("get", "--raw", "/readyz", check=False).returncode

    with (
        Process(subfolder(folder, "etcd"), etcd.split(), lambda: accepts(store)),
        Process(subfolder(folder, "api"), api.split(), is_ready),
        Process(subfolder(folder, "manager"), manager.split(), is_ready),
    ):
        yield call


def pods_in(kubectl, namespace):
    return json.loads(kubectl("get", "pods", "-n", namespace, "-o", "json").stdout)["items"]


def create(kubectl, kind, name, api="v1", **fields):
    whole = {"apiVersion": api, "kind": kind, "metadata": {"name": name}} | fields
    kubectl("create", "-f", "-", input=json.dumps(whole))


def test_the_manifest_is_valid_and_its_pod_is_admitted(kubectl):
    strictly = ["apply", "--validate=strict", "--warnings-as-errors", "-f", "-"]
    kubectl(*strictly, input=MANIFEST.read_text())
    create(kubectl, "Node", "node-7", spec={"taints": [{"key": "any", "effect": "NoSchedule"}]})
    (pod,) = wait_until(lambda: pods_in(kubectl, "stacktap"))
    assert pod["spec"]["hostPID"]

    misspelt = kubectl(
        *strictly, input=MANIFEST.read_text().replace("hostPID", "hostPid"), check=False
    )
    assert misspelt.returncode and "hostPid" in misspelt.stderr


def test_the_replicas_of_each_workload_are_one_service(kubectl, tmp_path):
    def spec(name, **more):
        containers = [{"name": "main", "image": "none"}]
        return {
            "template": {
                "metadata": {"labels": {"app": name}},
                "spec": {"containers": containers} | more,
            }
        }

    kinds = {
        "web": "Deployment",
        "api-v2": "Deployment",
        "x" * 50: "Deployment",
        "db": "StatefulSet",
    }
    for name, kind in kinds.items():
        more = {"podManagementPolicy": "Parallel"} if kind == "StatefulSet" else {}
        more |= {"replicas": 4, "selector": {"matchLabels": {"app": name}}}
        create(kubectl, kind, name, "apps/v1", spec=spec(name) | more)
    job = spec("backup", restartPolicy="Never") | {"parallelism": 4}
    cron = {"schedule": "* * * * *", "concurrencyPolicy": "Forbid", "jobTemplate": {"spec": job}}
    create(kubectl, "CronJob", "backup", "batch/v1", spec=cron)
    pods = wait_until(lambda: len(found := pods_in(kubectl, "default")) == 20 and found)

    window = Window()
    for pod in pods:
        window.sample(["f"], 1, namespace="default", pod=pod["metadata"]["name"])
    with Receiver().open() as server, Pusher(tmp_path, "pyroscope", server.url) as pusher:
        pusher.submit(window)
        pusher.finish()
    assert server.totals() == {f"default/{name}": 4 for name in [*kinds, "backup"]}
