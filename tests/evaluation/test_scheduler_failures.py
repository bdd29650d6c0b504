"""An address that is no scheduler, or a lost scheduler, gives one error. Every server here is started on loopback."""

import http.server
import socket
import subprocess
import sys
import threading
import time

import pytest
from support.builders import ROOT, STREET, assert_input_error

import gtkit
from gtkit.evaluation import dask_executor

distributed = pytest.importorskip("distributed")

INPUT_PATHS = STREET / "truth.json", STREET / "detections.json"


@pytest.fixture
def cluster():
    """Yield a scheduler without workers, on which tasks remain pending."""
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", scheduler_kwargs=no_dashboard) as cluster:
        yield cluster


@pytest.fixture
def assert_no_scheduler(monkeypatch):
    monkeypatch.setattr(dask_executor, "CONNECT_TIMEOUT_SECONDS", 0.3)

    def assert_no_scheduler(port):
        with assert_input_error("cluster", f"No Dask scheduler answers at 'tcp://127.0.0.1:{port}'"):
            gtkit.evaluate(*INPUT_PATHS, scheduler=f"tcp://127.0.0.1:{port}")

    return assert_no_scheduler


def test_socket_that_never_replies_times_out(assert_no_scheduler):
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert_no_scheduler(server.getsockname()[1])


def test_http_server_is_no_scheduler(assert_no_scheduler):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        assert_no_scheduler(server.server_port)
        server.shutdown()


def test_cluster_without_workers_times_out(cluster, monkeypatch):
    monkeypatch.setattr(dask_executor, "WORKER_TIMEOUT_SECONDS", 1)
    with assert_input_error("cluster", "has no workers"):
        gtkit.evaluate(*INPUT_PATHS, scheduler=cluster.scheduler_address)


def test_scheduler_closed_before_submission_raises_input_error(cluster):
    with dask_executor.open_executor(cluster.scheduler_address) as map_function:
        cluster.close()
        with assert_input_error("cluster", "was lost"):
            list(map_function(abs, [1]))


def test_scheduler_closed_during_run_prints_one_error(cluster):
    command = [sys.executable, "-m", "gtkit", "evaluate", *INPUT_PATHS, "--scheduler", cluster.scheduler_address]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as process:
        while not cluster.scheduler.tasks and process.poll() is None:
            time.sleep(0.02)
        cluster.close()
        lines = process.communicate()[1].splitlines()
    assert process.returncode == 2
    assert [line for line in lines if not line.endswith(" s)")] == [
        "Error: The connection to the cluster was lost. Check it, and run this again."
    ]
