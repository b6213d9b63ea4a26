"""Stacks that between them give a value to every typed setting that reaches a public chart or CRD."""

from support.samples import GREENTHREAD, LILAC

PEM = "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n"
REGISTRY = "registry.corp.test:5000/gpu"
IMAGES = {"images": {"registry": REGISTRY, "pullSecrets": ["theirs"], "username": "robot", "password": "hush-pull"}}
TOLERATIONS = [{"key": "dedicated", "operator": "Equal", "value": "gpu", "effect": "NoExecute", "tolerationSeconds": 9}]
REMOVAL = {"force": True, "timeout": "10m", "deleteEmptyDir": True}
STORAGE = {"size": "100Gi", "storageClass": "fast"}

GPUS = {
    "driver": {
        "version": "580",
        "repository": "registry.corp.test/drivers",
        "image": "signed-driver",
        "precompiled": True,
        "kernelModuleType": "open",
        "upgrade": {
            "auto": True,
            "maxParallel": 2,
            "maxUnavailable": "10%",
            "waitForPods": {"selector": "!batch", "timeout": "1h"},
            "podDeletion": REMOVAL,
            "drain": {"enabled": True, "podSelector": "app=train", **REMOVAL},
        },
        "proxy": {"http": "http://proxy.test:3128", "https": "http://proxy.test:3129", "noProxy": ["10.0.0.0/8"]},
        "packageMirror": {"sources": {"mirror.list": "deb https://apt.test/ubuntu jammy main"}, "caBundle": PEM},
    },
    "toolkit": {"enabled": True, "version": "v1.18.1", "containerdSocket": "/run/c.sock", "configSource": "file"},
    "operands": dict.fromkeys(("gfd", "dcgmExporter", "dcgm", "migManager", "nodeStatusExporter", "nfd"), True),
    "tolerations": TOLERATIONS,
    "pools": {
        "inference": {"gpu": "H100-80GB", "mig": {"1g.10gb": 7}},
        "notebooks": {"nodes": ["gpu-07"], "timeSlicing": 4, "rename": True},
        "batch": {"mps": 2},
    },
    "monitoring": {"existing": True, "labels": {"release": "theirs"}},
}
INGRESS = {
    "className": "public",
    "defaultClass": True,
    "serviceType": "NodePort",
    "annotations": {"lb.test/internal": True},
    "hostPorts": True,
    "replicas": 2,
    "requestTimeout": "2h",
    "drainTimeout": "10m",
}
MONITORING = {
    "labels": {"team": "gpu"},
    "retention": "30d",
    "storage": STORAGE,
    "scrapeControlPlane": True,
    "receivers": {
        "ops": {
            "severities": ["critical"],
            "slackUrl": "https://slack.test/hush",
            "slackChannel": "#gpu",
            "pagerdutyKey": "hush-pager",
            "webhookUrl": "https://hook.test/hush",
            "config": {"email_configs": [{"to": "ops@gpu-fleet.io"}]},
        }
    },
    "grafana": {"host": "grafana.gpu-fleet.io", "adminPassword": "hush", "storage": STORAGE, "nvidiaDashboard": True},
}
ROUTE53 = {
    "region": "eu-west-1",
    "hostedZoneId": "Z123",
    "serviceAccountRole": "arn:aws:iam::1:role/dns",
    "role": "arn:aws:iam::2:role/zone",
    "accessKeyId": "AKIA",
    "secretAccessKey": "hush-aws",
}
ACME = {
    "issuer": "acme",
    "name": "corp",
    "email": "ops@gpu-fleet.io",
    "server": "https://acme.corp.test/directory",
    "caBundle": PEM,
    "externalAccount": {"keyId": "kid", "hmacKey": "hush-mac"},
    "dns01": {"route53": ROUTE53, "zones": ["gpu-fleet.io"]},
    "issue": {"api": {"namespace": "team", "dnsNames": ["api.gpu-fleet.io"]}},
}
CLOUDFLARE = {"issuer": "letsencrypt", "dns01": {"cloudflare": {"apiToken": "hush-dns"}}}

TEAM_POOLS = {
    "train": {"nodeSelector": {"pool": "train"}, "tolerations": [{"key": "training", "operator": "Exists"}]},
    "infer": {"nodeSelector": {"pool": "infer"}, "gpu": "H100-80GB", "mig": {"1g.10gb": 3, "3g.40gb": 1}},
}
TEAMS = {
    "research": {"namespaces": ["research", "notebooks"], "gpus": {"train": 8}, "borrow": True},
    "product": {"namespaces": ["product"], "gpus": {"train": 8, "infer": {"1g.10gb": 6}}},
}

FULL_STACKS = {
    **{f"gpus-{version}": GPUS | {"operator": {"version": version}} for version in ("v25.10.1", "v26.3.3", "v26.7.0")},
    "gpus-v24": {
        "operator": {"version": "v24.9.0"},
        "driver": {key: value for key, value in GPUS["driver"].items() if key != "kernelModuleType"},
        **{key: GPUS[key] for key in ("toolkit", "operands", "tolerations", "pools", "monitoring")},
    },
    "nri": {"toolkit": {"nri": True}, "driver": {"proxy": {"http": "http://me:hush@proxy.test"}}},
    "dra": {
        "allocation": "dra",
        "dra": {"computeDomains": True, "nodeLabel": "dra-kubelet-plugin"},
        "tolerations": TOLERATIONS,
    },
    "preinstalled": {"driver": {"mode": "preinstalled", "root": "/opt/nvidia"}, "certificates": {"issuer": "ca"}},
    "mock": {
        "driver": {"mode": "mock"},
        "mokka": {"profile": "b200", "count": 4, "nodeSelector": {"mock": "yes"}},
        "tolerations": TOLERATIONS,
        "certificates": {"issuer": "ca", "caSecret": "own-root"},
    },
    "traefik": {"ingress": INGRESS, "certificates": ACME, "monitoring": MONITORING, "tolerations": TOLERATIONS},
    "nginx": {
        "ingress": INGRESS | {"controller": "nginx"},
        "certificates": CLOUDFLARE,
        "monitoring": {"labels": {"team": "gpu"}, "crds": {"enabled": False}},
    },
    "gke-fabric": {"distribution": "gke", "fabric": {"kind": "roce", "nicDriver": "preinstalled"}},
    "efa": {
        "distribution": "eks",
        "driver": {"mode": "preinstalled"},
        "pools": TEAM_POOLS,
        "fabric": {"kind": "efa", "pools": ["train"]},
        "dra": {"computeDomains": True},
    },
    "fabric": {
        "pools": TEAM_POOLS,
        "tolerations": TOLERATIONS,
        "fabric": {"kind": "roce", "pools": ["train"], "gpuDirect": "peermem", "interfaces": ["ens1"], "shares": 8},
        "monitoring": {"existing": True},
    },
    "queues": {"pools": TEAM_POOLS, "queues": {"teams": TEAMS}},
    "queues-dra": {
        "pools": TEAM_POOLS | {"claims": {"nodeSelector": {"pool": "claims"}, "allocation": "dra", "minNodes": 0}},
        "queues": {
            "teams": TEAMS | {"lab": {"namespaces": ["lab"], "gpus": {"claims": 4}, "reclaim": False}},
            "startTimeout": "10m",
            "config": {"waitForPodsReady": {"blockAdmission": True}},
        },
        "monitoring": {"existing": True, "labels": {"release": "theirs"}},
    },
    "greenthread": GREENTHREAD,
    "lilac": LILAC,
}
