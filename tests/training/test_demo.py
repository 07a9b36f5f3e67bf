from itertools import groupby


def test_the_demo_shows_a_simulated_bearing_failing(spallwatch, tmp_path):
    done = spallwatch("demo", "--seconds", 2, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "SIMULATED" in done.stdout
    rows = [line.split() for line in done.stdout.splitlines() if line.endswith(" mm)")]
    assert [int(row[0]) for row in rows] == list(range(len(rows)))
    states = [state for state, _ in groupby(row[1] for row in rows)]
    assert states == ["learning", "healthy", "unsure", "warning", "alarm"]
    assert rows[-1][2] == "outer_race"
    settled = [row for row, before in zip(rows[4:], rows, strict=False) if row[-2] == before[-2]]
    graded = {(row[4], row[-2].strip("(")) for row in settled if row[2] == "outer_race"}
    assert graded == {("1", "1"), ("3", "3"), ("5", "5")}
    assert "status: offline" in done.stdout
    assert not list(tmp_path.iterdir())
