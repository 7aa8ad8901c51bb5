"""What the libraries do unasked: with old versions, other programs' variables, a pooler, or no GPU."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
import xgboost
from sqlalchemy import func, make_url, select

from plurisk.core.cohort.question import Question
from plurisk.core.cohort.settling import settle_cohort
from plurisk.core.errors import FitError, InputError
from plurisk.core.families.trees.xgboost import XGBoost
from plurisk.jobs.broker import celery_app
from plurisk.settings import Settings
from plurisk.store.database import Database
from plurisk.store.tables import JobRow
from tests.production.studies import COHORT, model_request
from tests.support.cohorts import FEATURES, OUTCOMES, clinic, table_of
from tests.support.processes import Process, free_port, wait_for
from tests.support.servers import program
from tests.support.stepper import open_stepper


@pytest.fixture
def prepared():
    return settle_cohort(table_of(clinic()), Question(outcome=OUTCOMES["binary"], features=FEATURES))


def test_an_old_sqlite_is_refused_with_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(InputError, match=r"SQLite 3\.35.*PLURISK_DATABASE_URL"):
        Database(f"sqlite:///{tmp_path}/old.db")


def test_another_programs_broker_is_not_ours(tmp_path, monkeypatch):
    for name in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"):
        monkeypatch.setenv(f"CELERY_{name}", "memory://")
    settings = Settings(data_dir=tmp_path)
    conf = celery_app(settings).conf
    assert {conf.broker_url, conf.broker_read_url, conf.broker_write_url} == {settings.broker}
    assert conf.result_backend is None


def test_another_programs_folder_of_metrics_is_left_alone(tmp_path):
    (shared := tmp_path / "shared").mkdir()
    script = (
        "import sys; from tests.support.stepper import open_stepper\n"
        "with open_stepper(sys.argv[1]) as api: print(api.get('/metrics').text)"
    )
    environment = os.environ | {"PROMETHEUS_MULTIPROC_DIR": str(shared)}
    text = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path / "data"], env=environment, text=True
    )
    assert 'plurisk_jobs{status="queued"} 0.0' in text
    assert list(shared.iterdir()) == []


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_split_at_minus_infinity_is_exported(prepared, monkeypatch):
    """XGBoost 3.3 writes one to part the missing values from the rest, and needs Python 3.12."""
    boosters, save_raw = [], xgboost.Booster.save_raw

    def with_infinity(booster, form):
        model = json.loads(save_raw(booster, form))
        model["learner"]["gradient_booster"]["model"]["trees"][0]["split_conditions"][0] = -np.inf
        booster.load_model(text := bytearray(json.dumps(model, separators=(",", ":")).encode()))
        boosters.append(booster)
        assert b"-Infinity" in text
        return text

    monkeypatch.setattr(xgboost.Booster, "save_raw", with_infinity)
    fit, matrix = XGBoost(rounds=3, eta=0.5).fit(prepared.cohort, 0, "cpu"), prepared.cohort.matrix
    np.testing.assert_allclose(fit.export().predict(matrix), fit.predict(matrix), atol=1e-6)
    assert boosters


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_xgboost_does_not_pass_the_cpu_off_as_a_gpu(prepared):
    import torch

    if torch.cuda.is_available():
        pytest.skip("there is a CUDA device")
    with pytest.raises(FitError, match="finds no GPU"):
        XGBoost(rounds=2).fit(prepared.cohort, 0, "gpu")


def test_any_failure_of_the_gpu_is_a_failed_fit(monkeypatch):
    import torch

    from plurisk.core.families.networks.places import placed

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with pytest.raises(FitError, match="CUBLAS_STATUS_ALLOC_FAILED"), placed("gpu"):
        raise RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED\nFor debugging...")


def test_a_cohort_keeps_one_quantised_matrix_however_many_bins_are_tried(prepared):
    for max_bin in range(8, 14):
        XGBoost(rounds=1, max_bin=max_bin).fit(prepared.training(0), 0, "cpu")
    kept = prepared.training(0).derived.values()
    assert sum(isinstance(one, xgboost.QuantileDMatrix) for one in kept) == 1


@pytest.fixture
def pooled_url(postgres):
    """Through PgBouncer in transaction mode, with one connection to the server for all clients."""
    direct, port = make_url(postgres.new_database()), free_port()
    (postgres.folder / "users").write_text('"plurisk" ""\n')
    (settings := postgres.folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
        f"listen_port = {port}\nunix_socket_dir =\nauth_type = trust\nauth_file = {postgres.folder}/users\n"
        "pool_mode = transaction\ndefault_pool_size = 1\n"
    )
    owner = {"user": "nobody"} if os.geteuid() == 0 else {}
    pooler = Process([program("pgbouncer"), settings], postgres.folder / "pgbouncer.log", **owner)
    try:
        wait_for(lambda: pooler.alive() and "process up" in pooler.output(), "PgBouncer")
        yield direct.set(port=port).render_as_string()
    finally:
        pooler.kill()


def test_it_works_behind_pgbouncer(tmp_path, pooled_url):
    def ask_often_on_two_connections():
        with closing(Database(pooled_url)) as database, database.read() as one, database.read() as other:
            return [session.scalar(select(func.count(JobRow.id))) for session in (one, other) * 10]

    with open_stepper(tmp_path, database_url=pooled_url) as api:
        assert api.result(api.start("/v1/models", model_request(api.upload(COHORT))))
    assert set(ask_often_on_two_connections()) == {2}
