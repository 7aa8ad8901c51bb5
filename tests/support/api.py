"""The service as a client system sees it, over plain HTTP."""

import time
from pathlib import Path

import httpx
import pandas as pd


class Api(httpx.Client):
    def __init__(self, url, key):
        super().__init__(
            base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=120, trust_env=False
        )

    def fetch(self, path, **query):
        return expect(self.get(path, params=query or None), 200)

    def answer(self, path, body):
        """A POST that answers at once."""
        return expect(self.post(path, json=body), 200)

    def start(self, path, body, **headers):
        return expect(self.post(path, json=body, headers=headers), 202)

    def wait(self, job, seconds=1800):
        """The job, once it has ended."""
        deadline = time.monotonic() + seconds
        while job["finished_at"] is None:
            assert time.monotonic() < deadline, f"The job hangs: {job}"
            job = self.fetch(f"/v1/jobs/{job['id']}", wait=30)
        return job

    def result(self, job):
        job = self.wait(job)
        assert job["status"] == "succeeded", job["error"]
        return self.fetch(job["result_url"])

    def run(self, path, body):
        """Start a job, and return its result."""
        return self.result(self.start(path, body))

    def send_file(self, file, **query):
        """The response to uploading a DataFrame, a path or bytes."""
        if isinstance(file, Path):
            file, query = file.read_bytes(), {"name": file.name} | query
        elif isinstance(file, pd.DataFrame):
            file = file.to_csv(index=False).encode()
        return self.post("/v1/datasets", content=file, params=query)

    def upload(self, file, **query):
        return self.result(expect(self.send_file(file, **query), 202))

    def refusal(self, path, body, status=422):
        return expect(self.post(path, json=body), status)

    def failure(self, response):
        """The problem with a request, whether it was refused at once or its job failed."""
        if response.status_code != 202:
            return response.json()
        job = self.wait(response.json())
        assert job["status"] == "failed", job
        return job["error"]


def expect(response, status):
    assert response.status_code == status, f"{response.status_code}: {response.text[:2000]}"
    return response.json() if response.content else None
