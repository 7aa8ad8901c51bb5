"""Starting and supervising the processes of the service."""
