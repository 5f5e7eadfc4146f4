"""The alerts and the dashboard, against promtool and against what a real sidecar and gateway report."""

import contextlib
import http.server
import json
import re
import urllib.error

import pytest
from cluster import of_kind
from support import BINARY, CHART, DEPLOY, fetch, free_ports, run, running, serving, wait_for
from variants import MONITORING

ALERTS, ALERT_TESTS = CHART / "files/alerts.yaml", DEPLOY / "tests/kubernetes/alerts.yaml"
DASHBOARD = json.loads((CHART / "files/dashboard.json").read_text())
TARGETS = [target for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]

POLICY = {
    "version": 1,
    "defaults": {
        "mode": "soft",
        "rules": [
            {"name": "small", "expression": "value.n < 9", "message": "Too large."},
            {"name": "tiny", "expression": "value.n < 2", "message": "Large.", "on_failure": "report"},
        ],
    },
}
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
# The gateway has a series only once it has counted something, so these lead to each outcome that a query names.
ANSWERS = {
    "repaired": ('```json\n{"n": 1}\n```', "stop"),
    "rule_failed": ('{"n": 10}', "stop"),
    "invalid": ("{}", "stop"),
    "empty": ("", "stop"),
    "truncated": ('{"n"', "length"),
}


class Engine(http.server.BaseHTTPRequestHandler):
    """Gives the answer that the request names as its model, or else fails."""

    def do_POST(self):
        answer = ANSWERS.get(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["model"])
        self.send_response(200 if answer else 500)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        if answer:
            choice = {"index": 0, "message": {"role": "assistant", "content": answer[0]}, "finish_reason": answer[1]}
            self.wfile.write(json.dumps({"choices": [choice]}).encode())


@pytest.fixture(scope="module")
def series(tmp_path_factory, tokenizer):
    """The labels of each series of a sidecar and a gateway, with those that Prometheus adds."""
    folder = tmp_path_factory.mktemp("metrics")
    (folder / "policy.json").write_text(json.dumps(POLICY))
    grpc, api, *ports = free_ports(4)
    with serving(Engine) as engine, contextlib.ExitStack() as stack:
        sidecar = ["serve", f"--tokenizer={tokenizer}", "--device=cpu", f"--shared-folder={folder}"]
        gateway = ["gateway", f"--backend=http://127.0.0.1:{engine}"]
        for command, listen, port in zip((sidecar, gateway), (grpc, api), ports, strict=True):
            addresses = f"--listen=127.0.0.1:{listen}", f"--metrics-listen=127.0.0.1:{port}"
            process = stack.enter_context(
                running(BINARY, *command, *addresses, f"--policy={folder}/policy.json", env={})
            )
            wait_for(process, lambda port=port: fetch(port, "/readyz"))
        with contextlib.suppress(urllib.error.HTTPError):
            fetch(api, "/v1/embeddings", b'{"model": "pass-through"}')
        for model in *ANSWERS, "backend_error":
            response_format = {"type": "json_schema", "json_schema": {"name": "count", "schema": SCHEMA}}
            request = {
                "model": model,
                "messages": [{"role": "user", "content": "?"}],
                "response_format": response_format,
            }
            with contextlib.suppress(urllib.error.HTTPError):
                fetch(api, "/v1/chat/completions", json.dumps(request).encode())
        text = "up 1\n" + "".join(fetch(port, "/metrics") for port in ports)
    return [
        dict(re.findall(r'(\w+)="([^"]*)"', labels), __name__=name, job="", instance="")
        for name, labels in re.findall(r"^(\w+)(\{.*\})? ", text, re.MULTILINE)
    ]


def unknown(query, series):
    """Returns the metrics, labels and label values that a query or its legend names, and no series has."""
    selectors = re.findall(r"(\w+)\{([^{}]*)\}", query)
    assert len(selectors) == len(re.findall(r"\b(?:logitgate_|process_|up\{)", query)) > 0, query
    groups = re.findall(r"(?:by|without) \(([^)]*)\)", query) + re.findall(r"\{\{ ?(?:\$labels\.)?(\w+)", query)
    labels, missing = {label for group in groups for label in group.split(", ")}, set()
    for name, matchers in selectors:
        own = [each for each in series if each["__name__"] == name]
        if not own:
            missing.add(name)
            continue
        labels -= own[0].keys()
        for label, values in re.findall(r'(\w+)[=!~]+"([^"]*)"', matchers):
            if label not in ("job", "instance"):
                missing |= set(values.split("|")) - {each.get(label) for each in own}
    return missing | labels


def check(folder, groups):
    (folder / "rules").write_text(json.dumps({"groups": groups}))
    run("promtool", "check", "rules", "--lint-fatal", folder / "rules")


def test_each_alert_fires_when_it_should():
    run("promtool", "test", "rules", ALERT_TESTS)
    assert re.findall(r"alert: (\w+)", ALERTS.read_text()) == re.findall(r"alertname: (\w+)", ALERT_TESTS.read_text())


def test_the_charts_rules_select_its_own_job(cluster, folder):
    objects = cluster.objects(MONITORING)
    (rules,), (monitor,) = of_kind(objects, "PrometheusRule"), of_kind(objects, "PodMonitor")
    check(folder, rules["spec"]["groups"])
    job = monitor["spec"]["podMetricsEndpoints"][0]["relabelings"][0]["replacement"]
    queries = " ".join(rule["expr"] for group in rules["spec"]["groups"] for rule in group["rules"])
    assert set(re.findall(r"\{([^,}]*)", queries)) == {f'job="{job}"'}


def test_the_dashboards_queries_parse(cluster, folder):
    (dashboard,) = of_kind(cluster.objects(MONITORING), "ConfigMap")
    assert json.loads(dashboard["data"]["logitgate.json"]) == DASHBOARD
    queries = [target["expr"] for target in TARGETS]
    rules = [{"record": f"q{n}", "expr": query.replace("$__rate_interval", "1m")} for n, query in enumerate(queries)]
    assert rules
    check(folder, [{"name": "dashboard", "rules": rules}])


def test_all_that_the_dashboard_names_exists(series):
    for target in TARGETS:
        assert not unknown(f"{target['expr']} {target['legendFormat']}", series), target
    variables = set(re.findall(r"logitgate_\w+", json.dumps(DASHBOARD["templating"])))
    assert variables and variables <= {each["__name__"] for each in series}


def test_all_that_the_alerts_name_exists(series):
    _, *alerts = ALERTS.read_text().split("- alert:")
    assert alerts
    for alert in alerts:
        assert not unknown(alert, series), alert


def test_the_dashboard_shows_every_metric(series):
    names = {re.sub("_(bucket|sum|count)$", "", each["__name__"]) for each in series}
    assert not {name for name in names if name.startswith("logitgate_") and name not in json.dumps(TARGETS)}


def test_a_planted_name_is_caught(series):
    assert unknown('logitgate_row_total{job="a"}', series) == {"logitgate_row_total"}
    assert unknown('sum by (shop) (logitgate_memory_bytes{store="pin"})', series) == {"shop", "pin"}
