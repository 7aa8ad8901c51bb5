"""The distribution works away from the checkout."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support.cohorts import FEATURES, OUTCOMES, clinic
from tests.support.service import Service

ROOT = Path(__file__).parents[2]


def pip(*arguments):
    subprocess.run(
        [sys.executable, "-m", "pip", "--quiet", *map(str, arguments)], check=True, capture_output=True
    )


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.acceptance)])
def test_an_installed_copy_runs_a_study(tmp_path, source):
    requirement = ROOT if source == "wheel" else f"git+{ROOT.as_uri()}"
    pip("wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, requirement)
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    pip("--python", venv / "bin/python", "install", "--no-deps", *tmp_path.glob("*.whl"))
    (site,) = venv.glob("lib/*/site-packages")
    # The dependencies are borrowed. A folder named in a .pth file doesn't bring its editable installs along.
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert {path.name for path in site.iterdir() if path.is_dir() and not path.suffix} == {
        f"plurisk{suffix}" for suffix in ("", "_api", "_worker", "_migrations")
    }

    with Service(tmp_path, command=[venv / "bin/plurisk"]) as service:
        service.serve()
        page = service.api.get("/")
        assert "default-src 'none'; script-src 'self'" in page.headers["content-security-policy"]
        for name in ("app.js", "app.css", "icon.svg"):
            assert f"workbench/{name}" in page.text
            built = (ROOT / "api/plurisk_api/workbench" / name).read_bytes()
            assert service.api.get(f"/workbench/{name}").content == built
        assert "drawChart" in service.api.get("/workbench/charts.js").text
        question = {
            "dataset_id": service.api.upload(clinic())["id"],
            "outcome": OUTCOMES["binary"],
            "features": FEATURES,
        }
        space = {"xgboost": {"rounds": 20, "reg_alpha": 0, "min_child_weight": 1}}
        found = service.api.run(
            "/v1/rashomon-sets", question | {"trials": 2, "folds": 2, "search_space": space}
        )
        assert service.api.fetch(f"/v1/explanations/{found['explanation_id']}")["across_models"]["distances"]
    assert list(site.glob("plurisk/**/*.nbi")), "the installed copy's kernels were not the ones that ran"
