import os

import typer
import uvicorn

from plurisk.cli.processes.startup import Host, Port, Supervised, start_up
from plurisk.processes import for_good

app = typer.Typer(add_completion=False)


@app.command()
def api(host: Host = "127.0.0.1", port: Port = 8000, supervised: Supervised = False) -> None:
    # Requests already run side by side.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    settings = start_up(supervised)

    with for_good():
        # Only now, since numpy's BLAS reads the number of threads as it loads.
        from plurisk_api.app import create_app

    uvicorn.run(
        create_app(settings),
        host=host,
        port=port,
        log_config=None,
        access_log=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=max(int(settings.shutdown_seconds), 1),
    )
