import pydantic
import pytest

from hermes_agent.gateway.conversation import ChatMessage
from hermes_agent.gateway.declared_routes import router
from hermes_agent.gateway.tasks import Task

[Publication] = [route.body_field.field_info.annotation for route in router.routes if route.name == "publish_event"]


@pytest.mark.parametrize(
    ("shape", "body"),
    [
        (Publication, {"tags": [1] * 1000}),
        (Publication, {f"key{number}": 1 for number in range(1000)}),
        (Task, {"input": "Go.", "suggested_steps": [1] * 1000}),
        (ChatMessage, {"role": "user", "content": [1] * 1000}),
    ],
)
def test_a_body_full_of_faults_is_given_up_early(shape, body):
    with pytest.raises(pydantic.ValidationError) as refusal:
        shape.model_validate(body)
    assert refusal.value.error_count() <= 2
