"""Archives that leave the service, and so hold no patients, and that come in, and so are not trusted."""
