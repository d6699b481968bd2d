"""Runs the DaemonSet's pod under crun, as a kubelet and containerd would, beside other pods."""

import json
import pickle
import secrets
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import yaml

from support.harness import ROOT, only_cgroup_v2, wait_until
from support.installing import run
from support.pprof import Profile, share, total

MANIFEST = ROOT / "scripts" / "deploy" / "daemonset.yaml"
NODE = "node-7"
TOKEN = "a-token-of-enough-letters"

# What Kubernetes hides from, or makes read-only in, every container that is not privileged.
MASKED = [
    "/proc/asound",
    "/proc/acpi",
    "/proc/kcore",
    "/proc/keys",
    "/proc/latency_stats",
    "/proc/timer_list",
    "/proc/timer_stats",
    "/proc/sched_debug",
    "/proc/scsi",
    "/sys/firmware",
]
READ_ONLY = ["/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"]
MOUNTS = [
    {"destination": "/proc", "type": "proc", "source": "proc"},
    {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
    {"destination": "/sys", "type": "sysfs", "source": "sysfs", "options": ["ro"]},
]

# This runs in the pod's network, where it is both the server of --push and a client of --listen.
NEIGHBOUR = f"""
import pickle, sys
from support.harness import wait_until
from support.receiver import Receiver
from support.servers import ask
with Receiver(port=4040).open() as server:
    assert ask("http://127.0.0.1:6060/healthz") == b"ok\\n"
    url = "http://127.0.0.1:6060/debug/pprof/profile?seconds=2"
    profile = ask(url, headers={{"Authorization": "Bearer {TOKEN}"}})
    wait_until(lambda: len(server.taken) > 4)
pickle.dump((profile, server.taken), sys.stdout.buffer)
"""


class Node:
    """Its host paths are in `folder`. If it `hides_the_host`, it has a pid namespace of its own."""

    def __init__(self, cgroup, folder, hides_the_host):
        self.cgroup, self.folder = cgroup, folder
        (folder / "host/var/log/pods").mkdir(parents=True)
        own_pids = ["--pid", "--fork", "--mount-proc"] * hides_the_host

        script = f"{only_cgroup_v2()}; echo; exec sleep infinity"
        init = cgroup.start("unshare", "-m", *own_pids, "sh", "-ec", script, stdout=subprocess.PIPE)
        assert init.stdout.readline()
        self._enter = ["nsenter", f"--mount=/proc/{init.pid}/ns/mnt"]
        self._enter += [f"--pid=/proc/{init.pid}/ns/pid_for_children"] * hides_the_host

    def start_pod(self, namespace, name, root, process, mounts=(), host_pid=False):
        """Returns the container's cgroup."""
        uid, identity = str(uuid.uuid4()), secrets.token_hex(32)
        (self.folder / f"host/var/log/pods/{namespace}_{name}_{uid}").mkdir()
        pod = self.cgroup.child(f"kubepods-burstable-pod{uid.replace('-', '_')}.slice")
        kinds = ["mount", "network", "ipc", "uts", "cgroup"] + ["pid"] * (not host_pid)
        linux = {"namespaces": [{"type": kind} for kind in kinds]}
        config = {
            "ociVersion": "1.0.0",
            "hostname": name,
            "root": {"path": str(root), "readonly": True},
            "process": {"cwd": "/"} | process,
            "mounts": [*MOUNTS, *mounts],
            "linux": linux | {"maskedPaths": MASKED, "readonlyPaths": READ_ONLY},
        }
        bundle = self.folder / name
        bundle.mkdir()
        (bundle / "config.json").write_text(json.dumps(config))
        crun = ["crun", "--root", self.folder / "crun", "--cgroup-manager", "disabled", "run"]
        scope = pod.child(f"cri-containerd-{identity}.scope")
        with open(bundle / "log", "w") as log:
            command = [*self._enter, *crun, "--no-new-keyring", "--bundle", bundle, name]
            scope.start(*command, stdout=log, stderr=log)
        return scope

    def _make_volume(self, volume):
        if path := volume.get("hostPath", {}).get("path"):
            source = Path(path) if path.startswith("/sys/") else self.folder / f"host{path}"
            if volume["hostPath"]["type"] == "DirectoryOrCreate":
                source.mkdir(parents=True)
            return source
        source = self.folder / "volumes" / volume["name"]
        source.mkdir(parents=True)
        source.chmod(0o777 if "emptyDir" in volume else 0o1777)
        if "secret" in volume:
            (source / "..2030").mkdir()
            (source / "..2030/token").write_text(TOKEN)
            (source / "..2030/token").chmod(volume["secret"]["defaultMode"])
            (source / "..data").symlink_to("..2030")
            (source / "token").symlink_to("..data/token")
        return source

    def _unpack(self, archive):
        layout, bundle = self.folder / "layout", self.folder / "image"
        shutil.unpack_archive(archive, layout)
        (image,) = run("umoci", "list", "--layout", layout).stdout.split()
        run("umoci", "unpack", "--image", f"{layout}:{image}", bundle)
        return bundle / "rootfs", json.loads((bundle / "config.json").read_text())["process"]

    def start_daemonset(self, archive, *more_arguments):
        _, daemonset = yaml.safe_load_all(MANIFEST.read_text())
        pod = daemonset["spec"]["template"]["spec"]
        (container,) = pod["containers"]
        security = container["securityContext"]
        assert security["capabilities"]["drop"] == ["ALL"] and security["readOnlyRootFilesystem"]
        assert container["env"][0]["valueFrom"]["fieldRef"]["fieldPath"] == "spec.nodeName"

        root, defaults = self._unpack(archive)
        arguments = [
            a.replace(f"$({container['env'][0]['name']})", NODE) for a in container["args"]
        ]
        granted = [f"CAP_{name}" for name in security["capabilities"]["add"]]
        process = {
            "args": [*defaults["args"], *arguments, *more_arguments],
            "env": defaults["env"],
            "user": {"uid": security["runAsUser"], "gid": 0},
            "capabilities": dict.fromkeys(["bounding", "effective", "permitted"], granted),
        }
        volumes = {volume["name"]: self._make_volume(volume) for volume in pod["volumes"]}
        mounts = [
            {
                "destination": mount["mountPath"],
                "type": "bind",
                "source": str(volumes[mount["name"]]),
                "options": ["rbind", "ro" if mount.get("readOnly") else "rw"],
            }
            for mount in container["volumeMounts"]
        ]
        return self.start_pod("stacktap", "stacktap-x7k2q", root, process, mounts, pod["hostPID"])


def main_process(scope):
    """The oldest one in the container."""
    pids = sorted(map(int, (scope.path / "cgroup.procs").read_text().split()))
    return next(pid for pid in pids if Path(f"/proc/{pid}/comm").read_text() == "stacktap\n")


def check_daemonset(cgroup, folder, workload, archive, hides_the_host):
    node, root = Node(cgroup, folder, hides_the_host), folder / "web"
    root.mkdir()
    shutil.copy(workload("twin", "-static", "-DNAME=alpha_work"), root / "web")
    replicas = {"web-7d9f8b6c5-x2x4z", "web-7d9f8b6c5-qqm7n"}
    for name in replicas:
        process = {"args": ["/web", "100000"], "user": {"uid": 1000, "gid": 1000}}
        node.start_pod("shop", name, root, process)
    flags = ["--push=http://localhost:4040", "--interval=1s", "--frequency=99"]
    scope, log = node.start_daemonset(archive, *flags), folder / "stacktap-x7k2q" / "log"
    wait_until(lambda: "listening on" in log.read_text() or scope.started[0].poll() is not None)
    assert "listening on" in log.read_text(), log.read_text()

    command = ["nsenter", f"--net=/proc/{main_process(scope)}/ns/net", sys.executable, "-Bc"]
    answer = cgroup.run(*command, NEIGHBOUR, cwd=ROOT / "tests", text=False)
    assert answer.returncode == 0, (answer.stderr.decode(), log.read_text())
    fetched, uploads = pickle.loads(answer.stdout)

    stored = sorted(folder.glob("host/var/lib/stacktap/*.pb.gz"))[-1].read_bytes()
    for profile in Profile(fetched), Profile(stored):
        samples = [sample for sample in profile.samples if sample.labels.get("namespace") == "shop"]
        assert {sample.labels["pod"] for sample in samples} == replicas and total(samples) > 10
        assert share(samples, lambda s: "alpha_work" in s.names and not s.marker) >= 90

    ours = [upload for upload in uploads if any("alpha_work" in s.names for s in upload.counts)]
    assert {(upload.service, upload.host) for upload in ours} == {("shop/web", NODE)}
    assert {dict(stack.labels)["pod"] for each in ours for stack in each.counts} == replicas
    assert "CAP_" not in log.read_text()
