# SPDX-License-Identifier: MIT
"""--listen, and what ships for Prometheus, Grafana and systemd."""

import json
import re

from harness import BUILD, SOURCE
from kernel.helpers import Nvme
from rdmatop.helpers import AS_ADAPTER, Holder, metric, metrics, until

MONITORING = SOURCE / "rdmatop/monitoring"
SCRAPE = """
import sys, urllib.error, urllib.request
for url in sys.argv[1:]:
    try:
        print(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).read().decode())
    except urllib.error.HTTPError as error:
        print(error.code)
"""


def serve(target, *options, prefix=()):
    server = target.start([*prefix, "rdmatop", "--no-probes", "--listen", 0, *options])
    server.wait_for_output("/metrics")
    return server, re.search(r"http://\S+", server.stderr)[0]


def dashboard_queries():
    dashboard = json.loads((MONITORING / "dashboard.json").read_text())
    return [target["expr"].replace("$__rate_interval", "5m").replace("$instance", ".*")
            for panel in dashboard["panels"] for target in panel["targets"]]


def test_scrapes_get_the_latest_sample_and_cause_none(mlx5):
    server, url = serve(mlx5, "-d", 3600)
    assert url.startswith("http://127.0.0.1:")
    Holder(mlx5, "open", device="mlx5_0")
    *pages, missing = mlx5.run(["python3", "-c", SCRAPE, url, url, url + "x"]).stdout.split("\n\n")
    assert pages[0] == pages[1] and "res_holder" not in pages[0] and missing == "404\n"
    assert metric(metrics(pages[0] + "\n"), "rdma_port_up", device="mlx5_0") == [1]

    for where, status, cause in [(url.split("/")[2], 1, "already in use"), ("x", 2, "needs PORT")]:
        refused = mlx5.run(["rdmatop", "--listen", where], check=False)
        assert refused.returncode == status and cause in refused.stderr


def test_alert_rules(host):
    host.run(["promtool", "test", "rules", SOURCE / "tests/rdmatop/alerts_test.yml"])


def test_the_unit_runs_a_command_that_works(mlx5):
    unit = (BUILD / "rdmatop/rdmatop.service").read_text()
    arguments = re.search(r"^ExecStart=\S+/(rdmatop .*)", unit, re.MULTILINE)[1]
    environment = re.search(r"^Environment=(.*)", unit, re.MULTILINE)[1]
    assert "127.0.0.1:9879" in mlx5.run(f"{environment}; OPTIONS=-n1; {arguments}").stderr


def test_queries_name_real_metrics_and_labels(lab, host, shared):
    Holder(lab, "pair", prefix=["ibvtrace", "flight", "--"])
    port = "/sys/class/infiniband/rxeb/ports/1"
    with Nvme(lab) as nvme:
        nvme.connect()
        # Soft-RoCE counts no bytes, so one port gets a counter of them.
        lab.start(["unshare", "-m", "sh", "-c", f'mount -t tmpfs none {port} && cd {port} && '
                   'mkdir counters && echo 1 > counters/port_xmit_data && exec "$@"', "sh",
                   *AS_ADAPTER, "rdmatop", "--no-probes", "--prometheus", "-d", 0.2, "-o",
                   shared / "rdma.prom"])
        text = until(lambda: (shared / "rdma.prom").exists()
                     and "waiting" in (page := (shared / "rdma.prom").read_text()) and page)
    host.run("promtool check metrics", input=text)
    families = metrics(text)
    queries = dashboard_queries()
    rules = [{"record": f"panel{index}", "expr": query} for index, query in enumerate(queries)]
    (shared / "panels.yml").write_text(json.dumps({"groups": [{"name": "panels", "rules": rules}]}))
    host.run(["promtool", "check", "rules", shared / "panels.yml"])

    selectors = re.findall(r"(rdma_\w+)(?:\{(.*?)\})?",
                           "\n".join([*queries, (MONITORING / "alerts.yml").read_text()]))
    assert len(selectors) > 20
    for name, matchers in selectors:
        wanted = dict(re.findall(r'(\w+)="(\w+)"', matchers))
        assert metric(families, name, **wanted), (name, wanted)
    labels = {label for series in families.values() for have, _ in series for label in have}
    legends = re.findall(r"\{\{ ?(?:\$labels\.)?(\w+)", (MONITORING / "dashboard.json").read_text()
                         + (MONITORING / "alerts.yml").read_text())
    assert set(legends) <= labels | {"instance"}
