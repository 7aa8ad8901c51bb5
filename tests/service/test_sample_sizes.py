from tests.support.api import expect

PLAN = {"parameters": 25, "r_squared": 0.051, "rate": 0.065, "mean_follow_up": 2.07, "horizon": 2}


def test_a_read_key_gets_its_answer_at_once(embedded):
    size = expect(embedded.api_for("planners", "read").post("/v1/sample-sizes", json=PLAN), 200)
    assert (size["type"], size["needed"], size["patients"]) == ("time_to_event", 4286, None)


def test_a_refusal_points_at_the_field(api):
    problem = expect(api.post("/v1/sample-sizes", json=PLAN | {"r_squared": 0.8}), 422)
    assert problem["errors"][0]["pointer"] == "/r_squared"
