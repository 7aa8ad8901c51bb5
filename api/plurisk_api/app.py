"""The FastAPI application."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache

from fastapi import FastAPI

from plurisk import __version__
from plurisk.jobs.removal import forget_old
from plurisk.jobs.sweeper import Sweeper
from plurisk.processes import Repeating
from plurisk.serving.monitoring.tallying import forget_old_rows
from plurisk.settings import Settings
from plurisk_api import openapi
from plurisk_api.backend import Backend
from plurisk_api.conventions import add_middleware
from plurisk_api.docs import INTRODUCTION, serve_docs
from plurisk_api.problems import answer_errors
from plurisk_api.routes import (
    aliases,
    alternatives,
    audit_events,
    batch_predictions,
    datasets,
    evaluations,
    explanations,
    extractions,
    findings,
    getting_started,
    health,
    jobs,
    metrics,
    models,
    monitoring,
    rashomon_sets,
    sign_in,
    studies,
)
from plurisk_api.watchman import TALLY_SECONDS
from plurisk_api.workbench import serve_workbench

# A light request needs the interpreter's lock many times, and behind a heavy one waits this long for each.
_SWITCH_SECONDS = 0.0001

_ROUTERS = (
    getting_started.router,
    datasets.router,
    extractions.router,
    studies.router,
    studies.checks,
    alternatives.router,
    models.router,
    models.patients,
    aliases.router,
    monitoring.router,
    models.sample_sizes,
    rashomon_sets.router,
    explanations.router,
    evaluations.router,
    findings.router,
    rashomon_sets.reviews,
    batch_predictions.router,
    jobs.router,
    audit_events.router,
    sign_in.router,
    health.router,
    metrics.router,
)


def create_app(settings: Settings) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        sys.setswitchinterval(_SWITCH_SECONDS)
        backend = app.state.backend = Backend(settings)
        chores = [
            Repeating(
                "sweeping", settings.heartbeat, Sweeper(settings, backend.database, backend.broker).sweep
            ),
            Repeating("emptying the cache", settings.heartbeat, backend.loader.forget_deleted),
            Repeating("forgetting", settings.heartbeat, lambda: forget_old(settings, backend.database)),
            Repeating("tallying", TALLY_SECONDS, backend.watchman.tally),
            Repeating(
                "expiring logs",
                settings.heartbeat,
                lambda: forget_old_rows(backend.loader, settings.log_retention_days),
            ),
        ]
        for chore in chores:
            chore.start()
        yield
        for chore in chores:
            chore.stop()
        backend.database.close()

    app = FastAPI(
        title="plurisk",
        version=__version__,
        summary="Train every good clinical risk model, and see where they agree and where they don't.",
        description=INTRODUCTION,
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        strict_content_type=False,
        generate_unique_id_function=lambda route: route.name,
        # FastAPI's own telemetry would export rejected values and exceptions' messages.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for router in _ROUTERS:
        app.include_router(router)
    serve_docs(app)
    serve_workbench(app)
    answer_errors(app)
    add_middleware(app, settings)
    generate = app.openapi
    app.openapi = cache(lambda: openapi.complete(generate()))  # type: ignore[method-assign]
    return app
