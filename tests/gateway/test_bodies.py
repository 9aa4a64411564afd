import pydantic
import pytest

from hermes_agent.gateway.bodies import Body, Texts
from hermes_agent.gateway.conversation import ChatMessage


class Tagged(Body):
    tags: Texts


@pytest.mark.parametrize(
    ("shape", "body"),
    [
        (Tagged, {"tags": [1] * 1000}),
        (Tagged, {f"key{number}": 1 for number in range(1000)}),
        (ChatMessage, {"role": "user", "content": [1] * 1000}),
    ],
)
def test_a_body_full_of_faults_is_given_up_early(shape, body):
    with pytest.raises(pydantic.ValidationError) as refusal:
        shape.model_validate(body)
    assert refusal.value.error_count() <= 2
