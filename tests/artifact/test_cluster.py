import os
import signal
import socket
from pathlib import Path, PurePosixPath

import numpy as np
import pytest

from compolab import InputError, artifact, source
from compolab.artifact import fingerprint
from compolab.cli import main

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A real scheduler and two worker processes on loopback, each with its own cache folder."""
    folder = tmp_path_factory.mktemp("workers")
    local = {"host": "127.0.0.1", "port": 0, "dashboard_address": "127.0.0.1:0"}
    workers = {
        name: {
            "cls": distributed.Nanny,
            "options": {
                "host": "127.0.0.1",
                "nthreads": 1,
                "env": {"COMPOLAB_CACHE": str(folder / name)},
            },
        }
        for name in ("first", "second")
    }
    scheduler = {"cls": distributed.Scheduler, "options": local}
    with distributed.SpecCluster(workers, scheduler, silence_logs=50) as running:
        yield running.scheduler_address, folder


def test_a_cluster_gives_the_same_results_though_a_worker_is_killed(cluster, tmp_path, monkeypatch):
    address, workers = cluster
    here, marker = os.getpid(), str(tmp_path / "killed")

    def job(seed, data):
        if seed == 3 and os.getpid() != here and not os.path.exists(marker):
            Path(marker).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return float(np.random.default_rng(seed).normal(data).sum()), os.getpid() == here

    settings = [{"seed": seed, "data": np.arange(1000)} for seed in range(8)]
    local = artifact.jobs(job, settings)
    monkeypatch.setenv("COMPOLAB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setenv("COMPOLAB_SCHEDULER", address)
    assert artifact.jobs(job, settings) == [(total, False) for total, _ in local]
    assert Path(marker).exists()
    assert len(list(tmp_path.glob("empty/jobs/*/*"))) == 8 and not list(workers.iterdir())


def test_the_runner_sends_a_notebooks_jobs_there(cluster, write_notebook, tmp_path):
    cell = "import os\nfrom compolab import artifact\n"
    cell += "print(artifact.jobs(lambda: os.environ['COMPOLAB_CACHE'], [{}]))"
    path, (address, workers) = write_notebook("90_remote", cell), cluster
    assert main(["run", str(path), "--scheduler", address, "--out", str(tmp_path)]) == 0
    assert workers.name in (tmp_path / "notebooks" / path.name).read_text()


def test_a_worker_with_other_code_is_refused(cluster, monkeypatch):
    monkeypatch.setenv("COMPOLAB_SCHEDULER", cluster[0])
    monkeypatch.setitem(source.AT_IMPORT, PurePosixPath("errors.py"), b"edited = True")
    with pytest.raises(InputError, match="another version"):
        artifact.jobs(dict, [{}])


def test_a_worker_with_another_library_is_refused(cluster, monkeypatch):
    monkeypatch.setenv("COMPOLAB_SCHEDULER", cluster[0])
    monkeypatch.setitem(fingerprint.versions(), "pandas", "0.1")
    with pytest.raises(InputError, match=r"another version of pandas .*not 0\.1"):
        artifact.jobs(dict, [{}])


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    import dask

    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("COMPOLAB_SCHEDULER", f"tcp://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            artifact.jobs(dict, [{}])
