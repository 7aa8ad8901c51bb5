"""Train every good clinical risk model, and see where they agree and where they don't."""

from typing import TYPE_CHECKING

__version__ = "0.3.0"
__all__ = ["Client"]


if TYPE_CHECKING:
    from plurisk.client import Client
else:

    def __getattr__(name):
        """The client brings pandas with it, which the service's own processes shouldn't wait for."""
        if name != "Client":
            raise AttributeError(f"module 'plurisk' has no attribute '{name}'")
        from plurisk.client import Client

        return Client
