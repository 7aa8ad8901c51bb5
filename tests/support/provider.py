"""An OpenID Connect provider on loopback: oidc-provider-mock, made to insist on PKCE."""

import os
import threading
from datetime import timedelta

import flask
import httpx
import oidc_provider_mock
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from werkzeug.serving import make_server

from tests.support.processes import free_port

GROUPS = "analysts=icu:write; CN=Doctors,DC=example=icu:read; auditors=icu:read+rows; surgeons=theatre:read"
PEOPLE = {
    "ada": ["analysts", "CN=Doctors,DC=example"],
    "bo": ["CN=Doctors,DC=example"],
    "cy": ["auditors", "surgeons"],
    "di": ["porters"],
}


class Provider:
    """Each start has a new signing key."""

    def __init__(self):
        os.environ["AUTHLIB_INSECURE_TRANSPORT"] = "1"
        self.port, self.server = free_port(), None
        self.url = f"http://127.0.0.1:{self.port}"
        self.settings = {"oidc_issuer": self.url, "oidc_client_id": "plurisk", "oidc_groups": GROUPS}
        self.start()

    def start(self, token_seconds=3600):
        self.close()
        users = [
            oidc_provider_mock.User(sub=name, claims={"groups": groups, "email": f"{name}@example.org"})
            for name, groups in PEOPLE.items()
        ]
        app = oidc_provider_mock.app(user_claims=users, access_token_max_age=timedelta(seconds=token_seconds))
        challenges = set()

        @app.before_request
        def insist_on_pkce():
            if flask.request.args.get("code_challenge_method") == "S256":
                challenges.add(flask.request.args["code_challenge"])
            verifier = flask.request.form.get("code_verifier", "")
            if (
                flask.request.path == "/oauth2/token"
                and create_s256_code_challenge(verifier) not in challenges
            ):
                return {"error": "invalid_grant"}, 400
            return None

        self.server = make_server("127.0.0.1", self.port, app)
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    def code_for(self, name, url):
        answer = httpx.post(url, data={"sub": name}, trust_env=False)
        return httpx.URL(answer.headers["location"]).params["code"]

    def token(self, name, audience="plurisk", host="127.0.0.1"):
        """The `host` by which it is asked is in its token's issuer."""
        url, verifier = f"http://{host}:{self.port}/oauth2", "v" * 43
        client = {"client_id": audience, "redirect_uri": "http://127.0.0.1/"}
        query = client | {"response_type": "code", "scope": "openid email", "code_challenge_method": "S256"}
        query["code_challenge"] = create_s256_code_challenge(verifier)
        code = self.code_for(name, httpx.URL(f"{url}/authorize", params=query))
        form = client | {"grant_type": "authorization_code", "code": code, "code_verifier": verifier}
        return httpx.post(f"{url}/token", data=form, auth=(audience, "any"), trust_env=False).json()[
            "id_token"
        ]

    def close(self):
        if self.server:
            self.server.shutdown()
            self.server.server_close()
            self.server = None
