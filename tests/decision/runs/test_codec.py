from hermes_agent.decision.loop import steps

# Stores and exports hold these names. One may be added, and none changed or removed.
STORED_KINDS = """
    started claimed prepared recalled found replied told noted folded spent overflowed attempted not_run observed
    approval_asked delegated returned decided paused resumed retried restored roles_changed ended
"""


def test_each_kind_of_step_keeps_the_name_that_it_is_stored_by():
    assert sorted(step.stored_as for step in steps.Step.__subclasses__()) == sorted(STORED_KINDS.split())
