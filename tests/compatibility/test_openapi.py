"""Any change to the contract shows up as a change to openapi.json. UPDATE_OPENAPI=1 writes it anew."""

import json
import os
from pathlib import Path

from plurisk.settings import Settings
from plurisk_api.app import create_app

SNAPSHOT = Path(__file__).with_name("openapi.json")


def test_the_contract_is_the_committed_one():
    document = json.loads(json.dumps(create_app(Settings()).openapi()))
    if os.environ.get("UPDATE_OPENAPI"):
        SNAPSHOT.write_text(json.dumps(document, indent=1, ensure_ascii=False) + "\n")
    assert document == json.loads(SNAPSHOT.read_text())
