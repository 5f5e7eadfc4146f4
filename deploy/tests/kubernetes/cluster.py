"""A real API server on loopback. It has no nodes and no controllers, so nothing that it accepts ever runs."""

import contextlib
import json
import os
import secrets
from pathlib import Path

from support import CHART, PATIENCE_SECONDS, free_ports, run, running, wait_for

NAMESPACE = "models"


class Cluster:
    def __init__(self, folder):
        # Nothing of the caller's may lead these tools to another cluster.
        self._env = {"PATH": os.environ["PATH"], "HOME": str(folder), "KUBECONFIG": str(folder / "kubeconfig")}
        self._admitted = {}

    @classmethod
    @contextlib.contextmanager
    def start(cls, folder):
        store, peer, api = free_ports(3)
        token, key = secrets.token_hex(), folder / "accounts.key"
        (folder / "tokens").write_text(f"{token},test,test,system:masters\n")
        run("openssl", "genrsa", "-out", key)
        server = {"server": f"https://127.0.0.1:{api}", "certificate-authority": str(folder / "apiserver.crt")}
        config = {
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": NAMESPACE}}],
            "current-context": "test",
        }
        (folder / "kubeconfig").write_text(json.dumps(config))
        etcd = [
            f"--data-dir={folder}/etcd",
            f"--listen-client-urls=http://127.0.0.1:{store}",
            f"--advertise-client-urls=http://127.0.0.1:{store}",
            f"--listen-peer-urls=http://127.0.0.1:{peer}",
            f"--initial-advertise-peer-urls=http://127.0.0.1:{peer}",
            f"--initial-cluster=default=http://127.0.0.1:{peer}",
        ]
        apiserver = [
            f"--etcd-servers=http://127.0.0.1:{store}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={api}",
            f"--cert-dir={folder}",
            f"--token-auth-file={folder}/tokens",
            "--authorization-mode=RBAC",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--service-account-issuer=test",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
        ]
        cluster = cls(folder)
        with (
            (folder / "log").open("w") as log,
            running("etcd", *etcd, stderr=log),
            running("kube-apiserver", *apiserver, stderr=log) as process,
        ):
            wait_for(process, lambda: cluster.kubectl("get", "--raw=/readyz"))
            cluster.kubectl("apply", "--filename", Path(__file__).with_name("cluster.yaml"))
            cluster.kubectl("wait", "--for=condition=Established", f"--timeout={PATIENCE_SECONDS}s", "crd", "--all")
            yield cluster

    def kubectl(self, *arguments, text=None):
        return run("kubectl", *arguments, input=text, env=self._env)

    def helm(self, *arguments, values):
        return run("helm", *arguments, CHART, "--values=-", input=json.dumps(values), env=self._env)

    def render(self, values, release="chat"):
        return self.helm("template", "--kube-version=1.34.0", release, values=values)

    def admit(self, manifests):
        """Returns the objects as the server would store them. An unknown field or a warning is an error."""
        flags = ["--dry-run=server", "--validate=strict", "--warnings-as-errors", "--output=json"]
        reply = json.loads(self.kubectl("apply", *flags, "--filename=-", text=manifests))
        return reply.get("items", [reply])

    def objects(self, values, release="chat"):
        """Renders and admits the chart, once for all the tests that use these values."""
        key = json.dumps([values, release])
        if key not in self._admitted:
            self._admitted[key] = self.admit(self.render(values, release))
        return self._admitted[key]

    def admit_pod(self, workload):
        """Pod Security only warns of a workload, and some checks wait for a Pod too."""
        template = workload["spec"]["template"]
        metadata = template["metadata"] | {"name": "pod"}
        self.admit(json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}))


def of_kind(objects, kind):
    return [each for each in objects if each["kind"] == kind]


def pod_of(objects, kind="Deployment"):
    (workload,) = of_kind(objects, kind)
    return workload["spec"]["template"]["spec"]


def containers_of(pod):
    return {container["name"]: container for container in pod.get("initContainers", []) + pod["containers"]}


def variables_of(container):
    return {variable["name"]: variable.get("value") for variable in container.get("env", [])}
