from pathlib import Path


def test_demo_prints_report_path_last_and_can_be_repeated(cli, rater, monkeypatch, tmp_path):
    # Training is tested separately.
    monkeypatch.setattr("aspectra.workflows.analysis_model.train", lambda *_, **__: rater)
    result = cli("demo", "-o", tmp_path / "demo")
    assert result.returncode == 0
    report_path = Path(result.stdout.splitlines()[-1].removeprefix("Report:").strip())
    assert report_path == tmp_path / "demo" / "report.html"
    assert "food fell" in report_path.read_text().lower()
    assert "Keeping the model" in cli("demo", "-o", tmp_path / "demo").stderr


def test_demo_rejects_directory_with_other_files(cli, tmp_path):
    (tmp_path / "report.html").write_text("user data")
    assert cli("demo", "-o", tmp_path).returncode == 2
    assert (tmp_path / "report.html").read_text() == "user data"
