import sys
from pathlib import Path


def test_the_payment_is_made_once(project):
    show = project.spawn(sys.executable, "-m", "examples.killed_payment", env={"PYTHONPATH": Path(__file__).parents[2]})
    assert show.wait(120) == 0
    assert "The receipt is R-1001" in show.stdout and "own record: 1 (1200 euros to Nordic Paper)" in show.stdout
