"""Every module, class, function and method of a release still imports, and takes the same arguments."""

import gzip
import inspect
import json
import subprocess
import sys
from functools import reduce
from importlib import import_module

import pytest

from plurisk import old_names
from tests.compatibility.write_release import RELEASES
from tests.support.cohorts import FEATURES, OUTCOMES, clinic, table_of

NAMES = json.loads(gzip.decompress((RELEASES / "0.1.0/names.json.gz").read_bytes()))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_every_name_of_the_first_release_is_there_with_its_arguments():
    lost = []
    for module, names in NAMES.items():
        for name, arguments in names.items():
            try:
                found = reduce(getattr, name.split("."), import_module(module))
            except (ImportError, AttributeError):
                lost.append(f"{module}:{name}")
                continue
            if arguments and callable(found) and module != "plurisk.core.explain.sampling":
                renamed = old_names.ARGUMENTS.get(found.__module__, {})
                taken = inspect.signature(found).parameters
                lost += [f"{module}:{name}({a})" for a in arguments if not {a, renamed.get(a)} & set(taken)]
    assert lost == []


def test_a_program_written_for_the_first_release_runs_and_is_warned():
    with pytest.warns(DeprecationWarning, match="is deprecated. It is now") as caught:  # noqa: PT031
        from plurisk.core.cohort.study import Study, prepare_study
        from plurisk.core.families.logistic import Logistic
        from plurisk.core.training import train

        from plurisk.core.cohort.question import Question

        study = prepare_study(table_of(clinic()), Question(outcome=OUTCOMES["binary"], features=FEATURES))
        trained = train(study=study, family=Logistic(), seed=0, device="cpu")
    assert isinstance(study, Study)
    assert trained.model.pipeline.predict(study.cohort.matrix).mean() == pytest.approx(
        study.cohort.target.y.mean()
    )
    said = {str(warning.message) for warning in caught}
    assert "The argument study is deprecated. It is now prepared." in said
    assert {warning.filename for warning in caught if "Study is" in str(warning.message)} == {__file__}


def test_the_product_itself_uses_no_old_name():
    program = (
        "import importlib, pkgutil, warnings, plurisk, plurisk_api, plurisk_worker\n"
        "warnings.filterwarnings('error', '.* is deprecated. It is now ')\n"
        "for package in plurisk, plurisk_api, plurisk_worker:\n"
        "    for found in pkgutil.walk_packages(package.__path__, package.__name__ + '.'):\n"
        "        found.name.endswith('__main__') or importlib.import_module(found.name)\n"
    )
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
