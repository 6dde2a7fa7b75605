from cascadekit.cli.diagnostics import opencv_conflict


def test_a_second_opencv_wheel_is_reported(tmp_path, monkeypatch):
    (info := tmp_path / "opencv_contrib_python-4.9.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: opencv-contrib-python\nVersion: 4.9\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert "opencv-contrib-python 4.9" in opencv_conflict()
