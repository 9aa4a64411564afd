from dataclasses import dataclass

import pytest

from hermes_agent import Call, Message, Step, UnknownOutcome
from hermes_agent.client.converter import convert
from hermes_agent.mesh.proto.v1 import decision_pb2 as pb


def test_a_field_of_an_inner_message_is_none_only_without_that_message():
    first = convert(pb.Step(observation=pb.Observation(reply_seq=2, position=0, call=pb.Call(tool="add"))), Step)
    assert (first.reply_seq, first.position, first.call.tool, first.reply) == (2, 0, "add", None)
    noted = convert(pb.Step(notice=pb.Notice(kind="began")), Step)
    assert (noted.position, noted.call, noted.notice.by) == (None, None, None)


def test_a_zero_that_was_set_is_not_none():
    assert convert(pb.Step(reply=pb.Reply(cost=0)), Step).reply.cost == 0
    assert convert(pb.Step(reply=pb.Reply()), Step).reply.cost is None


@pytest.mark.parametrize(("text", "value"), [('{"n": 9007199254740993}', {"n": 2**53 + 1}), ("{", "{"), ("1e999",) * 2])
def test_arguments_keep_their_digits_or_else_their_text(text, value):
    assert convert(pb.Call(arguments_json=text), Call).arguments == value


def test_enums_become_words_even_from_a_newer_service():
    assert convert(pb.Call(status=99), Call).status == "error"
    assert convert(pb.Step(state=pb.RUN_STATE_WAITING_TOOL), Step).state == "waiting_tool"
    resolved = pb.UnknownOutcome(resolution=pb.RESOLUTION_NOT_HAPPENED)
    assert convert(resolved, UnknownOutcome).resolution == "not-happened"


def test_json_that_was_left_out_is_none_or_an_empty_object():
    message = convert(pb.Event(scores={"a": 0.25, "b": 0.75, "c": 0.5}), Message)
    assert (message.payload, message.context, list(message.scores)) == (None, {}, ["b", "c", "a"])


def test_a_result_with_a_field_that_the_message_lacks_is_named():
    @dataclass
    class Tokens:
        input_token: int

    with pytest.raises(TypeError, match=r"Usage has no field for Tokens\.input_token"):
        convert(pb.Usage(), Tokens)
