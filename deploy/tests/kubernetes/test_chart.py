"""What a real API server makes of the chart."""

import json

import pytest
from cluster import containers_of, of_kind, pod_of, variables_of
from support import CommandError
from variants import GATEWAY, MONITORING, SCHEMAS, SGLANG, VARIANTS, WARM_JOB


def selects(selector, workload):
    return selector.items() <= workload["spec"]["template"]["metadata"]["labels"].items()


def open_ports(objects):
    (policy,) = of_kind(objects, "NetworkPolicy")
    rules = policy["spec"].get("ingress", [])
    assert all(rule["from"] for rule in rules)
    return {port["port"] for rule in rules for port in rule["ports"]}


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_variant_is_admitted(cluster, variant):
    objects = cluster.objects(VARIANTS[variant])
    (deployment,), jobs = of_kind(objects, "Deployment"), of_kind(objects, "Job")
    for workload in [deployment, *jobs]:
        cluster.admit_pod(workload)
        pod = workload["spec"]["template"]["spec"]
        assert pod["enableServiceLinks"] is False
        for name, container in containers_of(pod).items():
            assert container["securityContext"]["readOnlyRootFilesystem"]
            has_settings = any(variable.startswith("LOGITGATE_") for variable in variables_of(container))
            assert has_settings == (name in ("vllm", "sglang"))

    pod = pod_of(objects)
    assert all(container["restartPolicy"] == "Always" for container in pod["initContainers"])
    ports = [port for container in containers_of(pod).values() for port in container.get("ports", [])]
    for service in of_kind(objects, "Service"):
        selector = service["spec"]["selector"]
        assert selects(selector, deployment) and not any(selects(selector, job) for job in jobs)
        assert service["spec"]["ports"][0]["targetPort"] in [port["containerPort"] for port in ports]
    for monitor in of_kind(objects, "PodMonitor"):
        assert selects(monitor["spec"]["selector"]["matchLabels"], deployment)
        scraped = {endpoint["port"] for endpoint in monitor["spec"]["podMetricsEndpoints"]}
        assert scraped == {port["name"] for port in ports if "metrics" in port["name"]}


@pytest.mark.parametrize("release", ["1", "true", "llama-3.1", "x" * 48, "x" * 53])
def test_any_release_name_will_do(cluster, release):
    cluster.objects(VARIANTS["everything"], release)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("shareProcessNamespace", "shareProcesNamespace", "unknown field"),
        ("podMetricsEndpoints", "podMetricEndpoints", "unknown field"),
        ("{name: tmp, mountPath", "{name: temp, mountPath", "Not found"),
        ("allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true", "violate PodSecurity"),
    ],
)
def test_a_planted_error_is_caught(cluster, right, wrong, message):
    manifests = cluster.render(VARIANTS["everything"])
    with pytest.raises(CommandError, match=message):
        cluster.admit_pod(*of_kind(cluster.admit(manifests.replace(right, wrong)), "Deployment"))


def test_by_default_only_the_engine_has_a_gpu(cluster):
    objects = cluster.objects({})
    pod = pod_of(objects)
    sidecar, engine = containers_of(pod).values()
    assert "gpu" not in json.dumps(sidecar) and not pod.get("shareProcessNamespace")
    assert engine["resources"]["limits"]["nvidia.com/gpu"] == "1"
    assert variables_of(engine)["LOGITGATE_MODE"] == "engine"
    assert open_ports(objects) == {8000, 7401}


def test_only_the_engine_reaches_the_hub(cluster):
    def reach(container):
        mounts = {mount["name"] for mount in container["volumeMounts"]}
        return (mounts | set(variables_of(container))) & {"cache", "HF_TOKEN"}

    values = {"huggingFaceSecret": "hub", "tokenizer": "other/tokenizer"}
    sidecar, engine = containers_of(pod_of(cluster.objects(values))).values()
    assert reach(engine) == {"cache", "HF_TOKEN"} and "--tokenizer=other/tokenizer" in engine["args"]
    assert not reach(sidecar) and "tokenizer" not in json.dumps(sidecar)

    sidecar, engine = containers_of(pod_of(cluster.objects(values | VARIANTS["own-tokenizer"]))).values()
    assert reach(sidecar) == reach(engine)


@pytest.mark.parametrize(
    ("values", "kind", "image", "ready"),
    [
        ({}, "vllm", "logitgate-vllm:local", "/health"),
        # What `helm upgrade --reuse-values` has of a release that knew no kind.
        ({"engine": {"kind": None, "image": "own/vllm"}}, "vllm", "own/vllm", "/health"),
        (SGLANG, "sglang", "logitgate-sglang:local", "/ready"),
    ],
)
def test_one_value_chooses_the_engine(cluster, values, kind, image, ready):
    objects = cluster.objects(values)
    engine = containers_of(pod_of(objects))[kind]
    assert (engine["command"], engine["image"]) == ([kind, "serve"], image)
    paths = [engine[probe]["httpGet"]["path"] for probe in ("startupProbe", "readinessProbe", "livenessProbe")]
    assert paths == [ready, ready, "/health"]
    assert open_ports(objects) == {8000, 7401}


def test_one_value_turns_proposals_on(cluster):
    def proposals(values):
        return variables_of(containers_of(pod_of(cluster.objects(values)))["vllm"]).get("LOGITGATE_PROPOSALS")

    assert proposals({}) is None
    assert proposals({"engine": {"proposals": 8}}) == "8"


def test_one_value_shares_the_gpu(cluster):
    objects = cluster.objects({"sharedGPU": True})
    pod, (template,) = pod_of(objects), of_kind(objects, "ResourceClaimTemplate")
    assert pod["shareProcessNamespace"]
    assert pod["resourceClaims"] == [{"name": "gpu", "resourceClaimTemplateName": template["metadata"]["name"]}]
    sidecar, engine = containers_of(pod).values()
    for container in sidecar, engine:
        assert container["resources"]["claims"] == [{"name": "gpu"}]
        assert "nvidia.com/gpu" not in container["resources"].get("limits", {})
        assert {"name": "shm", "mountPath": "/dev/shm"} in container["volumeMounts"]
    assert "--device=cuda" in sidecar["args"] and variables_of(engine)["LOGITGATE_MODE"] == "sidecar"


def test_the_gateway_is_the_only_way_in(cluster):
    objects = cluster.objects(GATEWAY)
    engine, (service,) = containers_of(pod_of(objects))["vllm"], of_kind(objects, "Service")
    assert engine["args"][-2:] == ["--host=127.0.0.1", "--port=8000"] and "ports" not in engine
    assert all("exec" in engine[probe] for probe in ("startupProbe", "readinessProbe", "livenessProbe"))
    assert service["spec"]["ports"][0]["targetPort"] == 8080
    assert open_ports(objects) == {8080, 7401, 7402}
    assert "--unchecked-route=/v1/files/*" in containers_of(pod_of(objects))["gateway"]["args"]


def test_no_peers_means_nobody(cluster):
    closed = {"networkPolicy": {"clients": [], "monitors": []}}
    assert open_ports(cluster.objects(closed)) == set()

    objects = cluster.objects(closed | WARM_JOB)
    assert open_ports(objects) == {7400}
    (peer,) = of_kind(objects, "NetworkPolicy")[0]["spec"]["ingress"][0]["from"]
    assert selects(peer["podSelector"]["matchLabels"], *of_kind(objects, "Job"))
    assert not selects(peer["podSelector"]["matchLabels"], *of_kind(objects, "Deployment"))


def test_no_pods_means_no_job(cluster):
    assert not of_kind(cluster.objects(WARM_JOB | {"replicas": 0}), "Job")


def test_schemas_arrive_unchanged(cluster):
    (schemas,) = of_kind(cluster.objects(WARM_JOB), "ConfigMap")
    assert schemas["data"] == SCHEMAS


def test_a_new_policy_replaces_the_pods_and_a_new_schema_does_not(cluster):
    def template(policy, schema):
        values = {"gateway": {"enabled": True, "policy": policy}, "warm": {"schemas": {"a.json": schema}}}
        return of_kind(cluster.objects(values), "Deployment")[0]["spec"]["template"]

    assert template("a", "a") == template("a", "b") != template("b", "a")


def test_an_upgrade_keeps_the_token_and_runs_a_new_job(cluster):
    def upgrade():
        cluster.helm("upgrade", "--install", "kept", values=VARIANTS["everything"])
        (job,) = cluster.kubectl("get", "jobs", "--output=name").split()
        return cluster.kubectl("get", "secret/kept-token", "--output=jsonpath={.data.token}"), job

    (token, job), (next_token, next_job) = upgrade(), upgrade()
    assert token and token == next_token and job != next_job


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"sharedGpu": True}, "sharedGpu"),
        ({"gateway": {"enable": True}}, "enable"),
        ({"replicas": "two"}, "replicas"),
        ({"model": ""}, "model"),
        ({"warm": {"schemas": {"a.json": {"type": "object"}}}}, "want string"),
        ({"warm": {"schemas": {"ticket": "{}"}}}, "ticket"),
        ({"warm": {"schemas": SCHEMAS, "configMap": "own"}}, "not both"),
        ({"warm": {"job": {"enabled": True}}}, "needs warm.schemas"),
        ({"gateway": {"policy": "tools: {}"}}, "needs gateway.enabled"),
        ({"monitoring": MONITORING["monitoring"] | {"podMonitor": False}}, "needs monitoring.podMonitor"),
        ({"sharedGPU": True, "engine": {"gpus": 2}}, "needs engine.gpus=1"),
        ({"engine": {"kind": "SGLang"}}, "kind"),
        (SGLANG | {"sharedGPU": True}, "sharedGPU needs engine.kind=vllm"),
        (SGLANG | {"gateway": {"enabled": True, "receiptShare": 0.5}}, "gives no receipts"),
        ({"engine": {"kind": "sglang", "proposals": 8}}, "proposals needs engine.kind=vllm"),
        ({"engine": {"kind": "sglang", "args": ["--grammar-backend=xgrammar"]}}, "the chart sets"),
        ({"engine": {"resources": {"limits": {"nvidia.com/gpu": 2}}}}, "set engine.gpus"),
        ({"engine": {"args": ["--host", "0.0.0.0"]}}, "the chart sets"),
        ({"engine": {"env": [{"name": "LOGITGATE_MODE", "value": "sidecar"}]}}, "the chart sets"),
        ({"engine": {"env": [{"name": "LOGITGATE_PROPOSALS", "value": "8"}]}}, "set engine.proposals"),
        ({"env": [{"name": "LOGITGATE_TIMEOUT", "value": "5"}]}, "would both read"),
    ],
)
def test_wrong_values_are_refused(cluster, values, message):
    with pytest.raises(CommandError, match=message):
        cluster.render(values)
