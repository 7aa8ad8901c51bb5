"""An upload on its way from the socket to the reader."""

import hashlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plurisk.store import blobs
from plurisk.store.packing import packed, unpacked
from tests.support.api import expect
from tests.support.cohorts import clinic
from tests.support.stepper import open_stepper


@pytest.mark.parametrize("multipart", [False, True])
def test_a_file_of_many_parts_and_chunks_arrives_whole(tmp_path, monkeypatch, multipart):
    monkeypatch.setattr("plurisk_api.routes.datasets._PART_BYTES", 1000)
    monkeypatch.setattr("plurisk.store.blobs.CHUNK_BYTES", 777)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    frame = clinic()
    file = frame.to_csv(index=False).encode()
    with open_stepper(tmp_path) as api:
        body = {"files": {"file": file}} if multipart else {"content": file}
        job = expect(api.post("/v1/datasets", **body), 202)
        with api.backend.database.read() as session:
            assert blobs.stored_bytes(session, "default") < 0.7 * len(file)
        dataset = api.result(job)
        rows = api.fetch(f"/v1/datasets/{dataset['id']}/rows", limit=1000)["items"]
    assert dataset["sha256"] == hashlib.sha256(file).hexdigest()
    assert [row["noise"] for row in rows] == frame["noise"].tolist()


@given(st.lists(st.binary(min_size=1), min_size=1))
def test_packed_parts_give_the_file_back(parts):
    assert unpacked(b"".join(map(packed, parts))).read() == b"".join(parts)
