"""As much of docker/ as can be run without a container engine."""

import json
import re
import subprocess

import pytest
import yaml

from support.access import READER
from support.client import url
from support.metering import Admin
from support.needs import ROOT, program
from support.process import environment
from support.samples import INDEX, text_file
from support.stores import Minio

DOCKER = ROOT / "docker"


def promtool(*args):
    result = subprocess.run(
        [program("promtool"), *args], env=environment(), capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr


def dashboard_queries():
    panels = json.loads((DOCKER / "grafana/dashboard.json").read_text())["panels"]
    return [target["expr"] for panel in panels for target in panel["targets"]]


def test_prometheus_accepts_its_configuration_and_the_dashboards_queries(tmp_path):
    promtool("check", "config", DOCKER / "prometheus.yml")
    queries = [re.sub(r"\$__\w+", "5m", query) for query in dashboard_queries()]
    rules = [{"record": f"query{n}", "expr": query} for n, query in enumerate(queries)]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "rules.yml")


def test_the_dashboard_uses_metrics_and_labels_that_exist(serve, real_table):
    table, admin = real_table("mor_v8_trips"), Admin()
    proxy = serve(table.folder.parents[1], *admin.flags)
    with proxy.connect() as connection:  # The second answer follows the count of the first.
        for _ in range(2):
            connection.get(f"/lake/{table.name}?hudi=files").ok()
    labels = {}
    for sample in admin.metrics():
        labels[sample.partition("{")[0]] = set(re.findall(r'(\w+)="', sample))
    for query in dashboard_queries():
        grouped_by = set(", ".join(re.findall(r"by \((.*?)\)", query)).replace(",", " ").split())
        names = re.findall(r"keyhole_(\w+)", query)
        assert names, query
        for name in names:
            assert grouped_by <= labels[name], query


def test_the_compose_services_work_together(serve, keyhole, tmp_path):
    services = yaml.safe_load((DOCKER / "compose.yaml").read_text())["services"]
    root = services["minio"]["environment"]
    for name in "sample", "keyhole":
        assert services[name]["environment"]["AWS_ACCESS_KEY_ID"] == root["MINIO_ROOT_USER"]
        assert services[name]["environment"]["AWS_SECRET_ACCESS_KEY"] == root["MINIO_ROOT_PASSWORD"]
    bucket = re.search(r"mkdir -p /(\S+)", services["minio"]["entrypoint"][-1])[1]
    (tmp_path / bucket).mkdir(parents=True)

    with Minio(tmp_path) as minio:
        here = minio.env | {"KEYHOLE_ORIGIN": minio.location, "KEYHOLE_ADMIN_LISTEN": "127.0.0.1:0"}
        command = services["sample"]["command"]
        keyhole(*(word.replace("http://minio:9000", minio.location) for word in command), env=here)
        mounted = services["keyhole"]["volumes"][0].split(":")[1]
        assert services["keyhole"]["environment"]["KEYHOLE_CACHE_DIR"] == mounted
        here["KEYHOLE_CACHE_DIR"] = tmp_path / "cache"
        proxy = serve(None, env=services["keyhole"]["environment"] | here)
        page = (ROOT / "docs/deploying.md").read_text()
        assert proxy.get(re.search(r"curl -i 'http://[^/]+(.*)'", page)[1]).ok().lines()


@pytest.mark.parametrize("manifest", ["sidecar.yaml", "shared.yaml"])
def test_keyhole_starts_with_the_settings_of_a_manifest(serve, origin, tmp_path, manifest):
    resources = yaml.safe_load_all((DOCKER / "kubernetes" / manifest).read_text())
    pods = [r["spec"]["template"]["spec"] for r in resources if "template" in r.get("spec", {})]
    containers = [c for pod in pods for c in pod["containers"] + pod.get("initContainers", [])]
    (container,) = (c for c in containers if c["name"] == "keyhole")
    settings = {variable["name"]: variable["value"] for variable in container["env"]}
    assert settings["KEYHOLE_CACHE_DIR"] in [m["mountPath"] for m in container["volumeMounts"]]
    here = {
        "KEYHOLE_CACHE_DIR": tmp_path / "cache",
        "KEYHOLE_LISTEN": "127.0.0.1:0",
        "KEYHOLE_ADMIN_LISTEN": "127.0.0.1:0",
        "KEYHOLE_CLIENTS": READER.write_clients_file(tmp_path / "clients", "lake"),
        "KEYHOLE_DRAIN_DELAY": "0",
    }
    origin.put(INDEX, text_file().data)
    env = {name: here.get(name, value) for name, value in settings.items()}
    proxy = serve(origin, env=env, credentials=READER)
    assert proxy.get(url(INDEX, key="key-000001")).ok().lines()
    proxy.stop()
    assert json.loads(proxy.stdout)["op"] == "Lookup"
