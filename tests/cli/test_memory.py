def test_facts_are_added_searched_listed_and_forgotten(project):
    project.configure(agents={"default": {"memory_namespace": "sales"}})
    project.start_services()
    fact_id = project.run("memory", "add", "The [red]year[/red] begins in April.\x1b[2J").stdout.strip()
    assert [(fact["fact_id"], fact["score"] > 0) for fact in project.json("memory", "search", "year")] == [
        (fact_id, True)
    ]
    listed = project.run("memory", "list").stdout
    assert "[red]year[/red]" in listed and "\x1b" not in listed
    assert "Forgot 1 " in project.run("memory", "forget", fact_id, "absent", code=1).stdout


def test_an_empty_user_is_refused(project):
    for command in (("memory", "forget", "--all"), ("runs", "list")):
        assert "it is empty" in project.run(*command, "--user", "", code=2).stderr
