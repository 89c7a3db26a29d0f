"""A real Dask scheduler and two worker processes, all on loopback."""

import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import pandas as pd
import pytest
from support import small_study

import q2_dmsel as dmsel
from q2_dmsel._sampling import cluster as cluster_module

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.filterwarnings("ignore::q2_dmsel.UnsettledWarning")

TABLE, METADATA = small_study()
SHORT = {"draws": 50, "warmup": 50}


class Cluster:
    def __init__(self, stack, folder):
        self.stack, self.folder, self.workers = stack, folder, {}
        self.scheduler = self.start("scheduler", "--port", "0", "--scheduler-file", folder / "scheduler.json")
        self.client = stack.enter_context(
            distributed.Client(scheduler_file=str(folder / "scheduler.json"), timeout=120, set_as_default=False)
        )
        self.address = self.client.scheduler.address

    def start(self, *arguments):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *map(str, arguments), *local]
        process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process

    def fill(self):
        """Bring the number of workers up to two."""
        while sum(process.poll() is None for process in self.workers.values()) < 2:
            name = f"worker{len(self.workers)}"
            options = ["--name", name, "--nthreads", "1", "--no-nanny", "--local-directory", self.folder]
            self.workers[name] = self.start("worker", self.address, *options)
        self.client.wait_for_workers(2, timeout=120)

    def busy(self):
        """Return the names of the workers that have chains or fits to run."""
        workers = self.client.scheduler_info(n_workers=-1)["workers"]
        return [
            workers[address]["name"]
            for address, keys in self.client.processing().items()
            if any("call" in key for key in keys)
        ]

    def when_both_are_busy(self, act):
        done = threading.Event()

        def watch():
            deadline = time.monotonic() + 120
            while len(names := self.busy()) < 2 and time.monotonic() < deadline:
                time.sleep(0.01)
            if len(names) == 2:
                act(names[0])
                done.set()

        threading.Thread(target=watch, daemon=True).start()
        return done

    def kill(self, name):
        self.workers[name].kill()
        self.workers[name].wait()


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(stack, tmp_path_factory.mktemp("cluster"))


@pytest.fixture
def cluster(started):
    started.fill()
    return started


def test_every_action_gives_the_local_result(cluster):
    def results(**where):
        posterior = dmsel.fit(TABLE, METADATA, "dose + group", **SHORT, **where)
        return [
            dmsel.select(dmsel.calibrate(posterior, refits=3, **SHORT, **where)),
            dmsel.select(dmsel.fit_outcome(TABLE, METADATA, ["dose", "noise"], **where)),
            dmsel.cross_validate(TABLE, METADATA, "dose", folds=3, per_sample=True, **SHORT, **where),
            dmsel.power(TABLE, model="dm", sample_sizes=[20, 60], effect_sizes=[4], replicates=2, **SHORT, **where),
        ]

    for remote, local in zip(results(scheduler=cluster.address), results(threads=1)):
        pd.testing.assert_frame_equal(remote, local, check_exact=True)


def test_a_table_is_sent_once_and_is_gone_afterwards(cluster, monkeypatch):
    sent, share = [], cluster_module.Cluster.share
    monkeypatch.setattr(cluster_module.Cluster, "share", lambda self, values: sent.append(1) or share(self, values))
    dmsel.cross_validate(TABLE, METADATA, ["dose", "noise"], scheduler=cluster.address, **SHORT)
    assert len(sent) == 1
    deadline = time.monotonic() + 30
    while any(cluster.client.has_what().values()) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(cluster.client.has_what().values())


def test_an_error_on_a_worker_is_the_local_error(cluster):
    with pytest.raises(dmsel.InputError, match="Without fold 1 of 2: Too few samples"):
        dmsel.cross_validate(TABLE[:6], METADATA, "dose", folds=2, scheduler=cluster.address)


def test_a_worker_of_another_version_is_refused(cluster, monkeypatch):
    monkeypatch.setattr(cluster_module, "__version__", "0.0.0")
    with pytest.raises(dmsel.InputError, match=r"Install q2-dmsel 0\.0\.0 on every machine"):
        dmsel.fit(TABLE, METADATA, "dose", scheduler=cluster.address)


def test_a_worker_killed_in_mid_run_changes_nothing(cluster):
    options = {"formula": "dose + group", "model": "dm", "chains": 8, "draws": 3000}
    killed = cluster.when_both_are_busy(cluster.kill)
    remote = dmsel.fit(TABLE, METADATA, scheduler=cluster.address, **options)
    assert killed.is_set()
    local = dmsel.fit(TABLE, METADATA, threads=1, **options)
    pd.testing.assert_frame_equal(dmsel.select(remote), dmsel.select(local), check_exact=True)
    assert (remote.draws["effect"] == local.draws["effect"]).all()


@pytest.mark.slow
def test_a_lost_scheduler_is_an_error_and_the_run_can_be_resumed(tmp_path):
    options = {"formula": "dose + group", "model": "dm", "chains": 8, "draws": 3000}
    output = tmp_path / "posterior.h5"
    with ExitStack() as stack:
        own = Cluster(stack, tmp_path)
        own.fill()
        own.when_both_are_busy(lambda _: own.scheduler.kill())
        with pytest.raises(dmsel.InputError, match="was lost"):
            dmsel.fit(TABLE, METADATA, scheduler=own.address, output=output, **options)
    resumed = dmsel.fit(TABLE, METADATA, output=output, resume=True, **options)
    pd.testing.assert_frame_equal(dmsel.select(resumed), dmsel.select(dmsel.fit(TABLE, METADATA, **options)))


def test_an_unreachable_scheduler_is_a_clear_error_that_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # held but not listening, so no other program can answer
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(dmsel.InputError, match=f"Cannot reach a Dask scheduler at '{address}'"):
            dmsel.fit(TABLE, METADATA, "dose", scheduler=address, output=tmp_path / "posterior.h5")
    assert not list(tmp_path.iterdir())


def test_tls_without_certificates_is_refused_before_connecting():
    with pytest.raises(dmsel.InputError, match="needs certificates"):
        dmsel.fit(TABLE, METADATA, "dose", scheduler="tls://127.0.0.1:0")


@pytest.mark.parametrize("address", ["", "nonsense://127.0.0.1", "tcp://127.0.0.1:port"])
def test_a_malformed_address_is_a_clear_error(address):
    with pytest.raises(dmsel.InputError, match="tcp://HOST:PORT"):
        dmsel.fit(TABLE, METADATA, "dose", scheduler=address)
