"""An alias's log on PostgreSQL, with several callers and an API that is killed."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count

import httpx

from tests.production.studies import COHORT, PATIENTS, model_request
from tests.support.api import Api, expect
from tests.support.processes import wait_for
from tests.support.service import KEY, Service


def test_every_answered_prediction_is_logged_and_counted_once_after_kill_9(tmp_path, database_url):
    with Service(tmp_path, database_url=database_url) as service:
        supervisor, answered = service.serve(), []
        model = service.api.run("/v1/models", model_request(service.api.upload(COHORT)))
        expect(
            service.api.put("/v1/aliases/ward", json={"target_id": model["id"], "log": True, "force": True}),
            200,
        )

        def call(caller):
            with closing(Api(service.url, KEY)) as api, suppress(httpx.TransportError):
                for k in count():
                    references = [f"{caller}-{k}-{row}" for row in range(3)]
                    api.answer("/v1/aliases/ward/predictions", PATIENTS | {"references": references})
                    answered.extend(references)
                    api.answer(
                        "/v1/aliases/ward/outcomes", {"items": [{"reference": references[0], "outcome": 1}]}
                    )

        with ThreadPoolExecutor(4) as pool:
            calls = pool.map(call, range(4))
            wait_for(lambda: len(answered) > 300, "some answers")
            supervisor.kill()
            list(calls)
        service.start_api()
        logged = service.api.fetch("/v1/aliases/ward/log", limit=1000)["items"]
        assert {one["reference"] for one in logged} >= {*answered}
        monitor = service.api.fetch("/v1/aliases/ward/monitor")
        assert (monitor["answered"], monitor["outcomes"]) == (
            len(logged),
            sum(bool(one["outcome"]) for one in logged),
        )
