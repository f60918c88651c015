import os
import subprocess

import psutil
import pytest

from tests.helpers import COINSEG, coinseg, wait_until


@pytest.fixture
def cluster(monkeypatch, tmp_path):
    # Even with reporting off, a Ray head asks the clouds' metadata addresses where it is running,
    # unless this file exists.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    # One machine: without this Ray looks for its outward address and listens there.
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    from ray.cluster_utils import Cluster  # noqa: PLC0415

    nodes = Cluster()
    for _ in range(2):
        nodes.add_node(
            num_cpus=1,
            object_store_memory=80 * 2**20,
            include_dashboard=False,
            node_ip_address="127.0.0.1",
        )
    yield nodes
    nodes.shutdown()


def busy_workers():
    children = psutil.Process(os.getpid()).children(recursive=True)
    return [p for p in children if "run_task" in " ".join(p.as_dict(["cmdline"])["cmdline"] or [])]


def test_two_nodes_give_the_local_outputs_though_a_worker_is_killed(cluster, tray_png, tmp_path):
    (tmp_path / "in").mkdir()
    for number in range(40):
        (tmp_path / f"in/{number}.png").write_bytes(tray_png)
    command = ["segment", tmp_path / "in", "--out", tmp_path / "ray", "--ray", cluster.address]
    job = subprocess.Popen([*COINSEG, *command])
    victims = []
    wait_until(
        lambda: (
            len(list(tmp_path.glob("ray/*.coins"))) > 4
            and (victims.extend(busy_workers()) or victims)
        )
    )
    victims[0].kill()
    assert not (tmp_path / "ray/coins.csv").exists()
    assert job.wait(180) == 0

    coinseg("segment", tmp_path / "in", "--out", tmp_path / "local")
    local, spread = (
        {path.relative_to(out): path.read_bytes() for path in out.rglob("*") if path.is_file()}
        for out in (tmp_path / "local", tmp_path / "ray")
    )
    assert spread == local
    refused = coinseg(*command, "--device", "cuda", status=1)
    assert "cluster has no GPU" in refused
