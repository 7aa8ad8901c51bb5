"""Wald's tests of each feature as a whole, of its non-linear part and of its interactions."""

import numpy as np

from plurisk.core.families.inference import ChiSquared, FeatureTest, WaldTest, WaldTests
from plurisk.core.families.regression.estimates import Equation
from plurisk.core.families.regression.terms import Terms
from plurisk.core.values import Bools


def wald_tests(terms: Terms, equation: Equation) -> WaldTests:
    """As R's anova.rms. With several classes, each test is of all their equations at once."""
    encoder = terms.encoder
    width, main = len(encoder.source), encoder.main_width
    weights = np.arange(len(equation.parameters)).reshape(-1, width + equation.intercept)[:, -width:]
    factors = np.vstack([np.arange(main)[:, None].repeat(2, 1), encoder.factors])
    bent = np.array([term.nonlinear for term in terms.named])[factors]
    product, fitted = np.arange(width) >= main, equation.free_weights[:width]

    def test(columns: Bools) -> ChiSquared:
        return equation.test(weights[:, columns].ravel())

    def part(columns: Bools) -> ChiSquared | None:
        return test(columns) if (columns & fitted).any() else None

    features = []
    for j in np.unique(encoder.source[fitted & ~product]):
        own = terms.sources == j
        features.append(
            WaldTest(
                feature=terms.cohort.features[j].name,
                nonlinear=part((own & bent).any(axis=1)),
                interactions=part(own.any(axis=1) & product),
                **dict(test(own.any(axis=1))),
            )
        )
    groups = terms.groups(width)
    pairs = [groups == group for group in dict.fromkeys(groups[fitted & product].tolist())]
    interactions = [FeatureTest(feature=terms.name(int(own.argmax())), **dict(test(own))) for own in pairs]
    return WaldTests(overall=test(fitted), features=features, interactions=interactions)
