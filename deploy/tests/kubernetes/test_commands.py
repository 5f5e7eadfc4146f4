"""Runs the command lines of the chart, the patch and the Compose file with the real binary.

A folder stands for each volume, a free loopback port for each port, and a stub for the engine.
"""

import base64
import contextlib
import http.server
import json
import os
import re

import grpc
import pytest
from cluster import containers_of, of_kind, pod_of, variables_of
from support import (
    BINARY,
    DEPLOY,
    PATIENCE_SECONDS,
    ROOT,
    CommandError,
    fetch,
    free_ports,
    run,
    running,
    serving,
    wait_for,
)
from variants import SCHEMAS, VARIANTS

from logitgate.v1 import logitgate_pb2 as pb

OWN_OBJECTS = {"own-schemas": SCHEMAS, "own-token": {"token": "a-token-that-the-operator-made-up\n"}}


class Engine(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.path in ("/health", "/ready") else 404)
        self.end_headers()


class Host:
    def __init__(self, folder, tokenizer, engine_port, driver, stack):
        self.folder, self._tokenizer, self._stack = folder, tokenizer, stack
        self.ports = dict(zip((7400, 7401, 7402, 8080), free_ports(4), strict=True)) | {8000: engine_port}
        self._env = {"LD_LIBRARY_PATH": str(driver), "CUDA_VISIBLE_DEVICES": "0"}

    def translate(self, word, mounts):
        if word.startswith("--tokenizer="):
            return f"--tokenizer={self._tokenizer}"
        if word.startswith("--unchecked-route="):  # a path of HTTP, and no file
            return word
        if address := re.fullmatch(r"(--[a-z-]+=)?(http://)?[\w.:/-]*:(\d+)(/\w+)?", word):
            flag, scheme, port, path = address.groups("")
            return f"{flag}{scheme}127.0.0.1:{self.ports[int(port)]}{path}"
        if file := re.fullmatch(r"(--[a-z-]+=)?(unix://)?(/.*)", word):
            flag, scheme, path = file.groups("")
            (mount,) = [mount for mount in mounts if f"{path}/".startswith(f"{mount}/")]
            return f"{flag}{scheme}{mounts[mount]}{path.removeprefix(mount)}"
        return word

    def run(self, arguments, mounts):
        return run(BINARY, *(self.translate(word, mounts) for word in arguments), env=self._env)

    def start(self, arguments, mounts):
        words = [self.translate(word, mounts) for word in arguments]
        env = self._env | {"LOGITGATE_SHARED_FOLDER": str(self.folder / "shared")}
        return self._stack.enter_context(running(BINARY, *words, env=env))

    def probe(self, process, port, path):
        return wait_for(process, lambda: fetch(self.ports[port], path))

    def mounts(self, container):
        return {mount["mountPath"]: self.folder / mount["name"] for mount in container.get("volumeMounts", [])}

    def start_pod(self, pod, objects=()):
        """Starts the native sidecars as a kubelet would, and then does what the engine does as it starts."""
        self.fill_volumes(pod, objects)
        for container in pod["initContainers"]:
            process = self.start(container["args"], self.mounts(container))
            for probe in "startupProbe", "readinessProbe", "livenessProbe":
                self.probe(process, container[probe]["httpGet"]["port"], container[probe]["httpGet"]["path"])
        (engine,) = pod["containers"]
        self.join(variables_of(engine)["LOGITGATE_ADDRESS"], self.mounts(engine))
        if command := engine.get("readinessProbe", {}).get("exec", {}).get("command"):
            run(*(self.translate(word, {}) for word in command))

    def join(self, address, mounts):
        """Gives the sidecar a vocabulary, as an engine does."""
        text = (self._tokenizer / "tokenizer.json").read_text()
        stop = json.loads((self._tokenizer / "generation_config.json").read_text())["eos_token_id"]
        vocabulary = pb.Vocabulary(tokenizer_json=text, stop_tokens=[stop])
        request = pb.AddVocabularyRequest(vocabulary=vocabulary.SerializeToString())
        with grpc.insecure_channel(self.translate(address, mounts)) as channel:
            add = channel.unary_unary("/logitgate.v1.LogitgateService/AddVocabulary")
            add(request.SerializeToString(), timeout=PATIENCE_SECONDS)
        self.run(["doctor", f"--address={address}"], mounts)

    def fill_volumes(self, pod, objects):
        """Lays out ConfigMaps and Secrets as a kubelet does: as links into a hidden folder."""
        files = OWN_OBJECTS | {each["metadata"]["name"]: each["data"] for each in of_kind(objects, "ConfigMap")}
        for secret in of_kind(objects, "Secret"):
            files[secret["metadata"]["name"]] = {key: base64.b64decode(v).decode() for key, v in secret["data"].items()}
        for volume in pod["volumes"]:
            folder = self.folder / volume["name"]
            if folder.exists():
                continue
            (folder / "..1").mkdir(parents=True)
            (folder / "..data").symlink_to("..1")
            source = volume.get("configMap", {}).get("name") or volume.get("secret", {}).get("secretName")
            for name, text in (files[source] if source else {}).items():
                (folder / "..1" / name).write_bytes(text.encode())
                (folder / name).symlink_to(f"..data/{name}")


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    run(ROOT / "cuda/emulator/build.sh", folder)
    return folder


@pytest.fixture
def host(folder, tokenizer, driver):
    with serving(Engine) as engine, contextlib.ExitStack() as stack:
        yield Host(folder, tokenizer, engine, driver, stack)


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_chart(cluster, host, variant):
    values = VARIANTS[variant]
    objects = cluster.objects(values)
    host.start_pod(pod_of(objects), objects)
    if "gateway" in values:
        fetch(host.ports[8080], "/health")
        gateway = containers_of(pod_of(objects))["gateway"]
        sidecars = [word.removeprefix("--sidecar=") for word in gateway["args"] if word.startswith("--sidecar=")]
        assert len(sidecars) == 1
        for address in sidecars:
            host.run(["doctor", f"--address={address}"], host.mounts(gateway))
    if of_kind(objects, "Job"):
        job = pod_of(objects, "Job")
        host.fill_volumes(job, objects)
        (warm,) = job["containers"]
        (headless,) = [each for each in of_kind(objects, "Service") if each["spec"].get("clusterIP") == "None"]
        assert f"--address=dns:///{headless['metadata']['name']}.models.svc:7400" in warm["args"]
        assert f"--min-pods={values.get('replicas', 1)}" in warm["args"] and "--wait" in warm["args"]
        options = {word for word in warm["args"] if word.startswith(("--order", "--objects", "--whitespace"))}
        assert len(options) == 3 and options < set(containers_of(pod_of(objects))["sidecar"]["args"])
        host.run(warm["args"], host.mounts(warm))
        with pytest.raises(CommandError, match="token"):
            host.run([word for word in warm["args"] if not word.startswith("--token-file")], host.mounts(warm))
    if "warm" in values:
        # The Job's pins stand beside the folder's.
        pins = len(SCHEMAS) * (1 + len(of_kind(objects, "Job")))
        assert f"\nlogitgate_pins {pins}\n" in fetch(host.ports[7401], "/metrics")


def test_the_example(cluster, host):
    example = f"--values={DEPLOY}/example-values.yaml"
    cluster.helm("upgrade", "--install", "example", example, values={})
    own = "--selector=app.kubernetes.io/instance=example"
    objects = json.loads(cluster.kubectl("get", "deployments,configmaps", own, "--output=json"))["items"]
    host.start_pod(pod_of(objects), objects)
    assert "\nlogitgate_pins 1\n" in fetch(host.ports[7401], "/metrics")


def test_the_patch(cluster, host):
    cluster.kubectl("apply", "--filename", DEPLOY / "tests/kubernetes/own-deployment.yaml")
    patch = ["patch", "deployment", "own", "--patch-file", DEPLOY / "patch.yaml", "--output=json"]
    deployment = json.loads(cluster.kubectl(*patch, "--warnings-as-errors"))
    assert json.loads(cluster.kubectl(*patch))["spec"] == deployment["spec"]
    cluster.admit_pod(deployment)

    pod = pod_of([deployment])
    engine = containers_of(pod)["vllm"]
    assert engine["args"] == ["own/model"] and set(variables_of(engine)) == {"HF_HOME", "LOGITGATE_ADDRESS"}
    assert "/data" in host.mounts(engine) and pod["securityContext"]["runAsUser"] == 2000
    host.start_pod(pod)


def test_the_compose_file(host):
    env = {"PATH": os.environ["PATH"], "HOME": str(host.folder), "MODEL": "own/model", "ENGINE_ARGS": "--seed 1"}
    env["DOCKER_HOST"] = f"unix://{host.folder}/no-engine.sock"
    config = run("docker-compose", "--file", DEPLOY / "compose/compose.yaml", "config", "--format=json", env=env)
    services = json.loads(config)["services"]
    sidecar, engine, gateway = services["sidecar"], services["vllm"], services["gateway"]
    assert engine["command"] == ["own/model", "--seed", "1"] and "own/model" not in json.dumps(sidecar)
    assert "ports" not in engine
    for service in sidecar, engine:
        assert os.path.isfile(os.path.join(service["build"]["context"], service["build"]["dockerfile"]))

    def mounts(service):
        # A bind's source is absolute, and so stays as it is.
        return {volume["target"]: host.folder / volume["source"] for volume in service["volumes"]}

    host.probe(host.start(sidecar["command"], mounts(sidecar)), 7401, "/readyz")
    host.run(sidecar["healthcheck"]["test"][2:], mounts(sidecar))
    host.join(engine["environment"]["LOGITGATE_ADDRESS"], mounts(engine))
    host.probe(host.start(gateway["command"], mounts(gateway)), 8080, "/health")
