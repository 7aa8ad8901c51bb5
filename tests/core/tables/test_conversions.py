"""Conversions between units, against figures that laboratories print side by side."""

import pytest

from plurisk.core.tables.conversions import USUAL_PAIRS, conversion, usual_pairs


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("Kreatinin", "1 mg/dL", "88.4 µmol/L"),
        ("SerumCreatinine", "10 MG/L", "0.0884 mmol/l"),
        ("glycémie", "126 mg/dL", "7 mmol/L"),
        ("glucose", "1.26 g/L", "7 mmol/L"),
        ("BUN", "28 mg/dL", "10 mmol/L"),
        ("Urea Nitrogen", "28 mg/dL", "10 mmol/L"),
        ("urea", "60 mg/dL", "10 mmol/L"),
        ("LDL cholesterol", "116 mg/dL", "3 mmol/L"),
        ("Hemoglobin A1c", "7 %", "53 mmol/mol"),
        ("Hämoglobin", "161 g/L", "10 mmol/L"),
        ("calcium", "10 mg/dL", "5 mEq/L"),
        ("calcium", "2.5 mmol/L", "5 mEq/L"),
        ("Na", "140 mEq/L", "140 mmol/L"),
        ("x", "98.6 [degF]", "37 Cel"),
        ("x", "212 °F", "100 C"),
        ("x", "75 mm Hg", "10 kPa"),
        ("x", "220 lbs", "99.8 kg"),
        ("x", "7 K/uL", "7 x10^9/L"),
        ("x", "7000 /mm3", "7 10*3/µL"),
        ("x", "0.04 ng/mL", "40 ng/L"),
        ("x", "60 IU/L", "1 µkat/L"),
        ("x", "60 mL/min", "1 mL/s"),
    ],
)
def test_a_value_converts_both_ways(name, given, expected):
    for one, other in ((given, expected), (expected, given)):
        (value, source), (result, target) = one.split(" ", 1), other.split(" ", 1)
        factor, offset = conversion(name, source, target)
        assert (float(value) + offset) * factor == pytest.approx(float(result), rel=0.003)


@pytest.mark.parametrize(
    ("name", "source", "target"),
    [
        ("x", "mg/dL", "mmol/L"),
        ("x", "mEq/L", "mmol/L"),
        ("creatine kinase", "mg/dL", "µmol/L"),
        ("urea or creatinine", "mg/dL", "µmol/L"),
        ("glucose", "mg/dL", "mg/24h"),
        ("lymphocytes", "%", "K/uL"),
    ],
)
def test_no_factor_is_made_up(name, source, target):
    assert conversion(name, source, target) is None


def test_each_usual_pair_agrees_with_its_units():
    for pair in USUAL_PAIRS:
        name = "PaO2" if pair.si == "kPa" else "FiO2" if pair.si == "fraction" else pair.quantity
        assert pair in usual_pairs(name)
        assert conversion(name, pair.conventional, pair.si) == pytest.approx(pair.change)
