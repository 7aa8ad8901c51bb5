"""The least that a FastAPI route can do with a database: read one row, with no key, log or audit."""

import os

from fastapi import FastAPI
from sqlalchemy import create_engine, select

from plurisk.store.tables import JobRow

# A connection for each client: past the pool's size, every request would open one.
engine = create_engine(os.environ["PLURISK_DATABASE_URL"], pool_size=20, isolation_level="AUTOCOMMIT")
app = FastAPI()


@app.get("/jobs/{job_id}")
def read_job(job_id: str) -> dict[str, str]:
    with engine.connect() as connection:
        job = connection.execute(select(JobRow.id, JobRow.status).where(JobRow.id == job_id)).one()
        return {"id": job.id, "status": job.status}
