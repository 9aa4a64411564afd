def test_a_run_is_deleted_and_a_user_erased(project, model):
    project.use_model(model)
    model.always("Done.")
    first, _ = (project.json("run", "Go.", "--user", "ana") for _ in range(2))
    assert project.run("runs", "delete", first["run_id"]).stdout == "Deleted 1 run(s).\n"
    assert "Add --yes" in project.run("users", "erase", "ana", code=2, stdin="y\n").stderr
    assert "must match exactly" in project.run("users", "erase", "Ana", "--yes").stdout
    assert project.run("users", "erase", "ana", "--yes").stdout == "Erased `ana`: 1 run(s).\n"
    assert project.json("users", "erase", "ana", "--yes")["runs"] == 0
