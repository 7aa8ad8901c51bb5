"""A cohort whose names would break HTML, a script block, a Vega field or expression, or a spreadsheet."""

from tests.support.cohorts import clinic

IMAGE, SCRIPT, FORMULA = "<img src=x onerror=alert(1)>", "</script>", "=SUM(A1)"
FIELD, COMMENT = "a.b[0] 'c' \"d\" \\", "<!--<script>"
AWKWARD = [IMAGE, SCRIPT, FORMULA, FIELD, "__proto__", COMMENT]
LEVEL = "<b>{{ 7*7 }}</b>"
DATASET_NAME = "<i>ward</i> & co.csv"
OUTCOME = {"type": "binary", "column": "</title>died"}


def awkward_cohort(rows=300):
    frame = clinic(rows).replace({"ward": {"medical": LEVEL, "cardiac": "constructor"}})
    plain = ["age", "Na [mmol/L]", "smoker", "ward", "age<65", "noise", "died"]
    frame = frame.rename(columns=dict(zip(plain, [*AWKWARD, OUTCOME["column"]], strict=True)))
    return frame.assign(name=[f"Patient-Name-{i}" for i in range(rows)])
