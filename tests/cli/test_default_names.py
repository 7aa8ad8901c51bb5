from pathlib import Path

from plurisk.cli.report_file import named_after, report_path


def test_a_default_name_replaces_no_file_and_a_given_one_does(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("ward.csv", "ward-predictions.csv", "ward-fit.html", "ward-fit-2-evaluation.html"):
        Path(name).touch()
    cohort = Path("ward.csv")
    assert named_after(cohort, None, "predictions.csv") == Path("ward-predictions-2.csv")
    assert report_path(cohort, tmp_path, "fit") == tmp_path / "ward-fit-3.html"
    assert report_path(cohort, Path("ward-fit.html"), "fit") == Path("ward-fit.html")
    assert report_path(cohort, None, "study") == Path("ward-study.html")
