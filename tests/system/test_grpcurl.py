import json

from tests.support.servers import find_program


def test_grpcurl_runs_a_task_through_reflection(project, model):
    grpcurl = find_program("grpcurl")
    project.use_model(model)
    project.start_services()
    model.script("Hello, Ana.")

    def call(method, **request):
        address, name = project.env["HERMES_ADDRESS"], f"hermes.v1.DecisionService/{method}"
        process = project.spawn(grpcurl, "-plaintext", "-d", json.dumps(request), address, name)
        process.wait()
        return process

    run = call("Run", input="Say hello.", user="ana").json
    assert (run["state"], run["answer"], run["user"]) == ("RUN_STATE_SUCCEEDED", "Hello, Ana.", "ana")
    run_id = run.get("run_id") or run["runId"]  # the spelling depends on the version of grpcurl
    assert call("GetRun", run_id=run_id).json == run
    assert "InvalidArgument" in call("Run").output
