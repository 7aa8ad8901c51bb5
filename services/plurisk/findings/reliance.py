"""Which features models are shown to rely on, and whether they are shown to differ in that.

To rely on a feature has one meaning: shuffling it makes predictions for unseen patients worse, by more than
chance gives any of the features. No other method earns the phrase.
"""

import math
from collections.abc import Sequence

import numpy as np

from plurisk.core.cohort.titles import Phrases
from plurisk.core.explain.across import is_tested, shown_reliance, tests_in
from plurisk.core.explain.explained import Explained
from plurisk.core.explain.results import ModelContributions
from plurisk.core.metrics.significance import beyond_chance, critical_z, standard_error, z_score
from plurisk.core.values import Bools, Finding
from plurisk.core.wording import counted, joined, listed, sentence
from plurisk.findings.subjects import all_models

_MOST_NAMED = 6


def ranking(explained: Explained) -> list[int]:
    """The features' positions, the most important over all models first."""
    cloud = np.array([[f.importance.value or 0.0 for f in entry.features] for entry in explained.models])
    sizes = np.abs(cloud) if explained.scale == "weight" else cloud
    return np.argsort(-sizes.mean(axis=0), kind="stable").tolist()


def reliance_table(explained: Explained) -> Bools:
    """(models, features), from a permutation explanation."""
    return np.array([shown_reliance(entry.features, tests_in(entry)) for entry in explained.models])


def shown_to_matter(explained: Explained) -> list[int]:
    """Positions, the most important first: most models rely on it, or one does beyond what so many allow."""
    relied = reliance_table(explained)
    scores = [[z_score(feature.importance) for feature in entry.features] for entry in explained.models]
    strongly = np.array([beyond_chance(own, sum(map(tests_in, explained.models))) for own in scores])
    return [j for j in ranking(explained) if strongly[:, j].any() or relied[:, j].mean() > 0.5]


def importance_findings(explained: Explained, names: Sequence[str], phrases: Phrases) -> list[Finding]:
    """`names` are the models'. A method that tests nothing gets a description, and no claim."""
    features = [feature.name for feature in explained.models[0].features]
    if not is_tested(explained.models[0].features):
        return _largest(explained, features, phrases)
    relied, shown, count = reliance_table(explained), shown_to_matter(explained), len(names)
    few = [j for j in ranking(explained) if relied[:, j].any() and j not in shown]
    tallies = listed(
        (f"{phrases.feature(features[j])} ({relied[:, j].sum():,} of {count:,})" for j in few), _MOST_NAMED
    )
    by_chance = [f"Some models pass the test for {tallies}, which among so many may be chance."] * bool(few)
    if not shown:
        message = (
            "No single feature was shown to matter. That doesn’t mean that none does: related features stand "
            "in for each other, and a small effect needs more patients."
        )
        return [Finding(code="no_feature_shown", message=" ".join([message, *by_chance]))]
    everyone, some = ([j for j in shown if relied[:, j].all() == unanimous] for unanimous in (True, False))
    sentences = []
    if everyone:
        named = listed((phrases.feature(features[j]) for j in everyone), _MOST_NAMED)
        sentences.append(sentence(f"{all_models(count)} {'relies' if count == 1 else 'rely'} on {named}."))
    if some:
        whose = [
            names[int(relied[:, j].argmax())] if count == 2 else f"{relied[:, j].sum():,} of {count:,}"
            for j in some
        ]
        parts = [f"{phrases.feature(features[j])} ({who})" for j, who in zip(some, whose, strict=True)]
        sentences.append(f"Reliance was shown in only some models for {listed(parts, _MOST_NAMED)}.")
    sentences += by_chance
    if len(shown) + len(few) < len(features):
        sentences.append("Reliance on no other feature was shown, though a related one may hide it.")
    values = {
        "features": [features[j] for j in shown],
        "models": {features[j]: int(relied[:, j].sum()) for j in shown},
    }
    found = Finding.model_validate({"code": "relies_on", "message": " ".join(sentences), "values": values})
    return [found, *([_disagreement(explained, names, phrases, shown)] if count > 1 else [])]


def _disagreement(
    explained: Explained, names: Sequence[str], phrases: Phrases, shown: Sequence[int]
) -> Finding:
    """One model relies on a feature, and another gives it clearly less, and under half as much.

    The two estimates share their patients, so taking them as independent errs on the safe side, and leaves
    room for the luck of each fit.
    """
    relied, differences = reliance_table(explained), {}
    bar = critical_z(len(shown) * len(names) * (len(names) - 1) / 2)
    for j in shown:
        views = [entry.features[j] for entry in explained.models]
        sizes = np.array([view.importance.value or 0 for view in views])
        # A feature that a screen dropped has no interval, and its size is too rough to compare.
        errors = np.array([standard_error(view.importance) for view in views])
        gaps = (sizes[:, None] - sizes) / np.maximum(np.hypot(errors[:, None], errors), math.ulp(0) ** 0.5)
        gaps *= relied[:, j, None] & ~relied[:, j] & (sizes < sizes[:, None] / 2)
        if gaps.max() > bar:
            differences[views[0].name] = divmod(int(gaps.argmax()), len(names))
    if not differences:
        message = "The models were not shown to differ in which features they rely on."
        return Finding(code="no_disagreement_shown", message=message)
    by_pair: dict[tuple[int, int], list[str]] = {}
    for name, pair in differences.items():
        by_pair.setdefault(pair, []).append(phrases.feature(name))
    parts = [
        f"{names[more]} relies on {listed(own, 3)} clearly more than {names[less]} does"
        for (more, less), own in list(by_pair.items())[:3]
    ]
    message = f"The models disagree: {joined(parts)}."
    return Finding(code="models_disagree", message=message, values={"features": [*differences]})


def _largest(explained: Explained, features: Sequence[str], phrases: Phrases) -> list[Finding]:
    top = [j for j in ranking(explained)[:3] if any(e.features[j].importance.value for e in explained.models)]
    if not top or len(features) == 1:
        return []
    message = (
        f"By this method, the most weight goes to {joined([phrases.feature(features[j]) for j in top])}. "
        f"That describes the {'model' if len(explained.models) == 1 else 'models'}, and may be chance: "
        "permutation importance tests it against the outcomes."
    )
    if isinstance(first := explained.models[0], ModelContributions):
        message = (
            f"In {counted(len(first.rows), 'patient')} explained here, the largest contributions are those "
            f"of {joined([phrases.feature(features[j]) for j in top])}. In others, other features may lead."
        )
    return [Finding(code="largest_weights", message=message, values={"features": [features[j] for j in top]})]
