"""The least that a FastAPI route can do with a database: read one row, with no key, log or audit."""

import os

from fastapi import FastAPI
from sqlalchemy import create_engine
from sqlalchemy.orm import Session

from plurisk.store.tables import JobRow

engine = create_engine(os.environ["PLURISK_DATABASE_URL"])
app = FastAPI()


@app.get("/jobs/{job_id}")
def read_job(job_id: str) -> dict[str, str]:
    with Session(engine) as session:
        job = session.get_one(JobRow, job_id)
        return {"id": job.id, "status": job.status}
