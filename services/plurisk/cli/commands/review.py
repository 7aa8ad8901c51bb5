import shlex
from typing import Annotated

import typer

from plurisk.cli import flags
from plurisk.cli.question import expectation_of
from plurisk.cli.session import session_about
from plurisk.cli.terminal import show, show_table
from plurisk.core.cohort.titles import Phrases
from plurisk.core.errors import InputError
from plurisk.core.rashomon.results import Conformity
from plurisk.findings.expectations import departure
from plurisk.findings.subjects import Quantity
from plurisk.schemas.kinds import RASHOMON_SET, STUDY, kind_of

app = typer.Typer(add_completion=False)


@app.command()
def review(
    result: Annotated[str, typer.Argument(help="The id of a study or a set.")], *, expect: flags.Expect = None
) -> None:
    if not expect:
        raise InputError("Say what you expect, such as --expect age:increasing.")
    expectations = list(map(expectation_of, expect))
    with session_about(result, STUDY, RASHOMON_SET) as session:
        client = session.client
        collection = client.studies if kind_of(result) is STUDY else client.rashomon_sets
        made = session.started(collection.review(result, expectations)).wait()
        found = client.rashomon_sets.get(made.rashomon_set_id)
    phrases, advice = Phrases.of(found), made.recommendation
    assert made.consensus
    assert advice

    def verdict(one: Conformity) -> str:
        quantity = Quantity.labelled(phrases, found.explained_class)
        return "as expected" if one.conforms else departure(one.violations[0], quantity, phrases)

    rows = [[made.model_names[one.model_id], verdict(one)] for one in made.members]
    show_table(
        "The models, closest first",
        [["Model", "Its largest departure"], ["Consensus", verdict(made.consensus)], *rows],
    )
    typed = shlex.join(word for entry in expect for word in ("--expect", entry))
    then = {
        "use": [f"Its id is {advice.target_id}."],
        "revise": [f"plurisk revise {made.study_id} {typed}"],
        "search": [f"Run `plurisk search` again with {typed}, and without --family or --trials."],
    }
    show("What to do", [advice.message, *then.get(advice.action, [])])
