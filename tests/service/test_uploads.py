"""An upload on its way from the socket to the reader."""

import hashlib

from tests.support.cohorts import clinic
from tests.support.stepper import open_stepper


def test_a_file_of_many_parts_and_chunks_arrives_whole(tmp_path, monkeypatch):
    monkeypatch.setattr("plurisk_api.routes.datasets._PART_BYTES", 1000)
    monkeypatch.setattr("plurisk.store.blobs.CHUNK_BYTES", 777)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    frame = clinic()
    file = frame.to_csv(index=False).encode()
    with open_stepper(tmp_path) as api:
        dataset = api.upload(file)
        rows = api.fetch(f"/v1/datasets/{dataset['id']}/rows", limit=1000)["items"]
    assert dataset["sha256"] == hashlib.sha256(file).hexdigest()
    assert [row["noise"] for row in rows] == frame["noise"].tolist()
