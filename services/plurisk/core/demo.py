"""The demo cohort: Breast Cancer Wisconsin (Diagnostic), by Wolberg, Street and Mangasarian, as scikit-learn
ships it."""


def demo_csv() -> str:
    """569 biopsies, with 30 measurements and the `diagnosis`, which is `malignant` or `benign`."""
    from sklearn.datasets import load_breast_cancer

    cohort = load_breast_cancer(as_frame=True)
    return cohort.data.assign(diagnosis=cohort.target_names[cohort.target]).to_csv(index=False)
