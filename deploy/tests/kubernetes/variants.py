"""The sets of values with which the chart is tested."""

from support import ROOT

# As people save them, and with what a template or YAML could take for its own.
SCHEMAS = {
    "ticket.json": '\ufeff{"properties": {"z": {"const": "{{ é }}"},\r\n\r\n\t"a": {"type": "integer"}}}\r\n',
    "answer.yaml": "---\nenum: ['yes', 'no']\n",
}
POLICY = (ROOT / "examples/policies/editor/policy.yaml").read_text()

SHARED_GPU = {"sharedGPU": True}
WARM_JOB = {"warm": {"schemas": SCHEMAS, "objects": "open", "job": {"enabled": True}}}
GATEWAY = {
    "gateway": {"enabled": True, "policy": POLICY, "uncheckedRoutes": ["/v1/files/*"], "args": ["--joint=two-pass"]}
}
MONITORING = {"monitoring": {"podMonitor": True, "prometheusRule": True, "dashboard": True, "labels": {"team": "a"}}}
TRACING = {
    "gateway": {"enabled": True, "receiptShare": 0.01},
    "logLevel": "debug",
    "tracing": {"endpoint": "http://collector.invalid:4318", "sampleRatio": 0},
}
SCHEDULING = {
    "replicas": 3,
    "strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}},
    "podLabels": {"team": "a", "app.kubernetes.io/component": "must not win"},
    "podAnnotations": {"note": "a: b"},
    "nodeSelector": {"pool": "gpu"},
    "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}],
    "affinity": {
        "podAntiAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "host", "labelSelector": {}}]
        }
    },
    "topologySpreadConstraints": [
        {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": {}}
    ],
    "runtimeClassName": "nvidia",
    "priorityClassName": "system-cluster-critical",
    "serviceAccountName": "model",
    "imagePullSecrets": [{"name": "registry"}],
    "service": {"type": "LoadBalancer", "annotations": {"note": "a: b"}},
}

SGLANG = {"engine": {"kind": "sglang"}}

VARIANTS = {
    "default": {},
    "cpu": {"engine": {"gpus": 0}, "networkPolicy": {"enabled": False}},
    "hub": {
        "tokenizer": "other/tokenizer",
        "huggingFaceSecret": "hub",
        "cacheVolume": {"persistentVolumeClaim": {"claimName": "cache"}},
        "env": [{"name": "HF_HUB_OFFLINE", "value": "1"}],
        "engine": {
            "gpus": 2,
            "args": ["--tensor-parallel-size", "2"],
            "env": [{"name": "LOGITGATE_TIMEOUT", "value": "20"}],
        },
        "sidecar": {"args": ["--max-streams=8"]},
    },
    "model-volume": {"model": "/models/chat", "modelVolume": {"persistentVolumeClaim": {"claimName": "models"}}},
    "own-tokenizer": {"huggingFaceSecret": "hub", "sidecar": {"args": ["--tokenizer=own/model"]}},
    "sglang": SGLANG,
    "sglang-everything": WARM_JOB
    | GATEWAY
    | MONITORING
    | {"tokenizer": "other/tokenizer", "engine": {"kind": "sglang", "gpus": 2, "args": ["--tp-size=2"]}},
    "shared-gpu": SHARED_GPU,
    "warm": {"warm": {"schemas": SCHEMAS}},
    "warm-job": WARM_JOB,
    "own-objects": {"warm": {"configMap": "own-schemas", "job": {"enabled": True, "tokenSecret": "own-token"}}},
    "gateway": {"gateway": {"enabled": True}},
    "policy": GATEWAY,
    "monitoring": MONITORING,
    "tracing": TRACING,
    "everything": SHARED_GPU | WARM_JOB | GATEWAY | MONITORING | SCHEDULING,
}
