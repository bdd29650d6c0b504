"""A Dask cluster gives the same results as one machine. It has two worker processes, and listens only on loopback."""

import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.builders import ROOT, STREET, assert_input_error
from support.window_tables import (
    CLASSES,
    TRUTH,
    WINDOWS,
    assign_random_labels,
    count_aggregated_negatives,
    serialize_result,
)

import gtkit
from gtkit.evaluation import dask_executor, sharding
from gtkit.evaluation.streaming import accumulator, sampling
from gtkit.formats.tabular import byte_ranges

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}  # else its health page takes port 8787
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=no_dashboard
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def count_executed_tasks(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


@pytest.fixture
def address(client):
    """Yield the scheduler's address, and assert that the test ran tasks on the workers."""
    initial_counts = count_executed_tasks(client)
    yield client.scheduler.address
    assert count_executed_tasks(client) != initial_counts


@pytest.fixture
def chunked_input_paths(write_file, monkeypatch):
    monkeypatch.setattr(byte_ranges, "CHUNK_BYTES", 500)
    monkeypatch.setattr(sampling, "SAMPLE_SIZE", 60)
    monkeypatch.setattr(accumulator, "MAX_RETAINED_NEGATIVES", 5)
    return write_file(TRUTH), write_file(assign_random_labels(WINDOWS, *CLASSES).to_csv(index=False))


def test_cluster_comparison_matches_local_comparison(address, write_file, tmp_path, monkeypatch):
    write_file(TRUTH, "truth.json")
    for number in range(3):
        write_file(
            assign_random_labels(WINDOWS[number * 200 :], *CLASSES).assign(note=1).to_csv(index=False),
            f"runs/{number}.csv",
        )
    write_file("image,x,y,w,h\nday/1.jpg,1,2,3,wide\n", "runs/damaged.csv")
    monkeypatch.chdir(tmp_path)
    expected = gtkit.compare("truth.json", "runs/*.csv", resamples=100)
    assert len(expected.failed) == 1
    assert gtkit.compare("truth.json", "runs/*.csv", resamples=100, scheduler=address).to_dict() == expected.to_dict()


def test_sharded_detections_match_local_result(address, monkeypatch):
    monkeypatch.setattr(sharding, "SHARD_SIZE", 40)
    files = STREET / "truth.json", STREET / "detections.json"
    assert gtkit.evaluate(*files, scheduler=address).to_dict() == gtkit.evaluate(*files).to_dict()


def test_cluster_chunks_match_local_result(address, chunked_input_paths, run_cli):
    assert (
        run_cli("windows", *chunked_input_paths, "--json", "--scheduler", address).stdout
        == run_cli("windows", *chunked_input_paths, "--json").stdout
    )


def test_worker_error_matches_local_error(address, chunked_input_paths, write_file):
    with assert_input_error("bad-number", "line 902", "'wide'"):
        invalid_path = write_file(chunked_input_paths[1].read_text() + "day/1.jpg,1,2,3,wide,0.1,cat\n")
        gtkit.windows(chunked_input_paths[0], invalid_path, scheduler=address)


def test_result_is_unchanged_when_worker_is_killed(client, address, chunked_input_paths):
    expected, initial_counts = serialize_result(gtkit.windows(*chunked_input_paths)), count_executed_tasks(client)
    worker_address, worker_pid = next(iter(client.run(os.getpid).items()))
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(gtkit.windows, *chunked_input_paths, scheduler=address)
        while count_executed_tasks(client)[worker_address] < initial_counts[worker_address] + 3 and not future.done():
            time.sleep(0.005)
        assert not future.done()
        os.kill(worker_pid, 9)
        result = future.result(60)
    assert count_aggregated_negatives(result) > 300
    assert serialize_result(result) == expected


def test_unreachable_scheduler_exits_with_2(run_cli, monkeypatch):
    monkeypatch.setattr(dask_executor, "CONNECT_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unlistening_socket.getsockname()[1]}"
        process_result = run_cli("evaluate", STREET / "truth.json", STREET / "detections.json", "--scheduler", address)
    assert process_result.exit_code == 2
    assert f"No Dask scheduler answers at '{address}'" in process_result.stderr


def test_dask_is_imported_only_with_scheduler(monkeypatch):
    files = str(STREET / "truth.json"), str(STREET / "detections.json")
    code = f"import gtkit, sys; gtkit.compare(*{files}); sys.exit('dask' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=False).returncode == 0
    monkeypatch.setitem(sys.modules, "distributed", None)
    with assert_input_error("cluster", "gtkit[dask]"):
        gtkit.evaluate(*files, scheduler="tcp://127.0.0.1:1")
