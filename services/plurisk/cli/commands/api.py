import os

from plurisk.cli.flags import Host, Port, Supervised
from plurisk.cli.processes.startup import start_up
from plurisk.imports import for_good


def api(host: Host = "127.0.0.1", port: Port = 8000, supervised: Supervised = False) -> None:
    """Run the API."""
    # Requests already run side by side.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    settings = start_up(supervised)

    with for_good():
        import uvicorn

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
