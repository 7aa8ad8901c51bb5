import os
from typing import Annotated

import typer

from plurisk.cli.processes.startup import Concurrency, Supervised, start_up
from plurisk.core.parallel import core_count, share_cores
from plurisk.processes import for_good

app = typer.Typer(add_completion=False)


@app.command()
def worker(
    queues: Annotated[str, typer.Option(help="cpu, gpu, or cpu,gpu.")] = "cpu",
    concurrency: Concurrency = None,
    supervised: Supervised = False,
) -> None:
    names = list(dict.fromkeys(name.strip() for name in queues.split(",")))
    if not set(names) <= {"cpu", "gpu"}:
        raise typer.BadParameter("The queues are cpu and gpu.", param_hint="--queues")
    settings = start_up(supervised)
    slots = concurrency or settings.concurrency or (1 if "gpu" in names else core_count())
    share_cores(slots)
    # A user's own random.py in the working folder must not stand in for Python's.
    os.environ["PYTHONSAFEPATH"] = "1"

    with for_good():
        # Only now, since it reads the settings as it loads.
        from plurisk_worker.main import run_worker

    raise typer.Exit(run_worker(names, slots))
