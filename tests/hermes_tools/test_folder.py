import sys

import pytest

from hermes_tools import folder


@pytest.fixture
def load(project, monkeypatch):
    """Gives the distinct tools' names, and the failures. What loading does to this interpreter is undone."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))

    def loaded():
        tools, failures = folder.load(project.path, lambda _: None)
        places = [(place.removeprefix(f"{project.path}/tools/"), type(error)) for place, error in failures]
        return sorted(tool.name for tool in set(tools)), places

    yield loaded
    for name, module in list(sys.modules.items()):
        if name == folder.PACKAGE or str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(project.path)):
            del sys.modules[name]


def test_tools_are_found_alone_and_in_lists_whatever_the_file_is_called(project, load):
    project.add_tools("@tool\ndef alone(): ...\nmany = [tool(name=n)(lambda: 1) for n in 'ab']\ndef plain(): ...")
    for number, name in enumerate(("__init__", "with-dash", "with.dot", "订单", ".hidden", "deeper/file")):
        project.add_tools(f"@tool\ndef t{number}(): ...", name=name)
    assert load() == (["a", "alone", "b", "t0", "t1", "t2", "t3"], [])


@pytest.mark.parametrize("module", ["stock", ".stock", "tools.stock"])
def test_a_file_that_another_imports_is_loaded_once(project, load, module):
    project.add_tools("@tool\ndef count(): ...", name="stock")
    project.add_tools(f"from {module} import count", name="orders")
    assert load() == (["count"], [])


def test_files_can_import_each_other(project, load):
    project.add_tools("import hen\n@tool\ndef lay(): ...", name="egg")
    project.add_tools("import egg\n@tool\ndef hatch(): ...", name="hen")
    assert load() == (["hatch", "lay"], [])
    assert sys.modules["tools.hen"].egg is sys.modules["tools.egg"]


def test_a_file_hides_no_installed_module(project, load):
    project.add_tools("import colorsys\ncolorsys.rgb_to_hls\n@tool\ndef paint(): ...", name="colorsys")
    assert load() == (["paint"], [])


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        ("def f(:", SyntaxError),
        ("import not_installed", ModuleNotFoundError),
        ("raise SystemExit", SystemExit),
        ("raise GeneratorExit", GeneratorExit),
        ("tool(effect='delete')(lambda: 1)", ValueError),
    ],
)
def test_a_broken_file_is_placed_and_spares_the_rest(project, load, source, kind):
    project.add_tools(source, name="broken")
    project.add_tools("import broken", name="needy")
    project.add_tools("@tool\ndef sound(): ...")
    assert load() == (["sound"], [("broken.py:2", kind), ("broken.py:2 (imported by needy.py)", kind)])


def test_a_project_needs_no_tools(load):
    assert load() == ([], [])
