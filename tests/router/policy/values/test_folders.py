import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hermes_agent.router.policy.values import Violation
from hermes_agent.router.policy.values.folders import Under


@pytest.fixture
def check(tmp_path):
    (tmp_path / "data/deep/er").mkdir(parents=True)
    (tmp_path / "secret").mkdir()
    links = {"out": "../secret", "inner": "deep/er", "loop": "loop", "dangling": "../secret/new"}
    for name, target in links.items():
        (tmp_path / "data" / name).symlink_to(target)
    (tmp_path / "alias").symlink_to("data")
    return Under(["./alias", "/nowhere/on/this/machine"], tmp_path)


def test_paths_inside_pass_whether_or_not_they_exist(check, tmp_path):
    inside = [
        "data",
        "data/a.txt",
        "./data/new/../b",
        "data/报表（一） 2.csv",
        "data/inner/x",
        "data/100%.txt",
        "data/..a",
    ]
    assert not any(check(path) for path in [*inside, str(tmp_path / "data/x"), "/nowhere/on/this/machine/x"])


@pytest.mark.parametrize(
    "path",
    [
        *("data/../config.yaml", "database/a", "/etc/hostname", "", " ", ".", "data/a\0/../../x", "data/a\n", 5, None),
        *("data/out/key", "data/out/../secret/key", "data/dangling", "data/loop/../out/key", "data/inner/../../x"),
        *("data/%2e%2e/x", "data/%252e%252e%252fx", "data/..\\x", "data/．．/x", "data/.. /x", "data/%00"),
        *("~/x", "file:///etc/hostname", "data/$HOME", "data/${X}", "data/`id`", "data/" + "a" * 5000),
        *("data/" + "a/" * 64, "data/" + "a%2f" * 64),
        "data/%" + "25" * 60 + "2e",
    ],
    ids=lambda path: ascii(path)[:40],
)
def test_a_path_that_any_reading_takes_outside_is_denied(check, path):
    with pytest.raises(Violation):
        check(path)


_STEPS = ["..", ".", "", "deep", "er", "out", "inner", "loop", "dangling", "alias", "data", "secret"]


@settings(
    derandomize=True,
    max_examples=300,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.sampled_from(_STEPS), max_size=4))
def test_the_system_finds_whatever_passes_inside_the_folder(check, tmp_path, steps):
    path = "/".join(["data", *steps])
    try:
        check(path)
    except Violation:
        return
    inside = [tmp_path / folder for folder in ("data", "data/deep", "data/deep/er")]
    for opened in filter(os.path.exists, [f"{tmp_path}/{path}", os.path.normpath(tmp_path / path)]):
        assert any(os.path.samefile(opened, folder) for folder in inside)
