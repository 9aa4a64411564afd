"""Which requests count as a repeat of the one that used a key."""

import hashlib
import json

import pytest

from hermes_agent import HermesError
from tests.support.mesh import mesh
from tests.support.stores import execute, opened

FIRST = {"request_key": "k", "user": "ana", "roles": ["a", "b"], "memory_namespace": "hr"}


@pytest.fixture(autouse=True)
def _agents(project, model):
    project.use_model(model)
    project.configure(agents={"default": {"memory_namespace": "sales"}})
    model.always("Done.")


@pytest.mark.parametrize("format_1", [False, True])
async def test_a_key_finds_its_run_and_is_refused_for_another_namespace_or_other_roles(project, format_1):
    async with mesh(project) as running:
        client = running.client
        first, plain = await client.run("Go.", **FIRST), await client.run("Go.", request_key="plain")
        if format_1:
            digest = hashlib.sha256(json.dumps(["Go.", "default", "", ""], separators=(",", ":")).encode()).hexdigest()
            async with opened(project) as store:
                await execute(store.database, "UPDATE runs SET request_digest = ?", digest)
        await client.forget_facts(all=True, namespace="hr", user="ana")
        for same in ({}, {"roles": ["b", "a"]}, {"agent": "default"}):
            assert (await client.run("Go.", **FIRST | same)).run_id == first.run_id
        for same in (None, "sales"):
            assert (await client.run("Go.", request_key="plain", memory_namespace=same)).run_id == plain.run_id
        for other in ({"memory_namespace": "payroll"}, {"memory_namespace": None}, {"roles": ["a"]}, {"session": "s"}):
            with pytest.raises(HermesError, match="used for a different request"):
                await client.run("Go.", **FIRST | other)


async def test_the_same_request_finds_its_run_after_the_agents_namespace_has_changed(project):
    async with mesh(project) as running:
        first = await running.client.run("Go.", request_key="k")
    project.configure(agents={"default": {"memory_namespace": "support"}})
    async with mesh(project) as running:
        assert (await running.client.run("Go.", request_key="k")).run_id == first.run_id
