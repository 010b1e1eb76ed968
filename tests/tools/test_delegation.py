"""The skill that gives reading to a sub-agent."""

import pytest

from harness import Assistant, ConfigError, UsageCapError
from harness.models import model_named
from harness.models.local.server import start_local
from harness.testing import ScriptedModel, call
from tests.support.real_model import GRANITE

DELEGATE = call("delegate_reading", task="What does a.txt say?")
READ = call("read_file", path="a.txt")


def repeat(prompt):
    return prompt.messages[-1].text


@pytest.fixture
def assistant(tmp_path):
    (tmp_path / "a.txt").write_text("The code is 4711.\n")

    def make(*script, **options):
        options = {"skills": ["files", "sub-agent"], "memory": False} | options
        return Assistant(ScriptedModel(script, then=repeat), tmp_path, approver=None, **options)

    return make


def test_the_model_loads_it_and_gets_only_the_answer_of_a_fresh_context(assistant):
    load = call("load_skill", name="sub-agent")
    asked = assistant(load, DELEGATE, READ, "It has a code.", skills=None, system="Be formal.")
    assert asked.run_sync("My secret question") == "It has a code."
    (child,) = asked.snapshot.children.values()
    assert "4711" in child.sent(-1)[-1].text
    assert [each.text for each in child.sent(0)[1:]] == ["What does a.txt say?"]
    assert "Be formal." not in child.sent(0)[0].text
    assert not any("4711" in each.text for each in asked.snapshot.sent(-1))


def test_the_sub_agent_can_change_nothing_even_where_its_parent_may(assistant, tmp_path):
    write = call("write_file", path="b.txt", content="x")
    asked = assistant(
        DELEGATE, write, skills=["files", "shell", "sub-agent"], policy={"*": "allow"}
    )
    assert "no tool named" in asked.run_sync("Go")
    (child,) = asked.snapshot.children.values()
    tools = {each.name: each for each in asked.runner.tools}
    assert all(tools[spec.name].read_only for spec in child.requests[0].tools)
    assert not (tmp_path / "b.txt").exists()


def test_its_reads_pass_the_parents_policy_and_wait_in_the_parent(assistant):
    asked = assistant(DELEGATE, READ, policy={"read_file": "ask"})
    asked.run_sync("Go")
    (waiting,) = asked.snapshot.pending
    assert "4711" in asked.resume_sync({waiting.id: True})


def test_the_parents_cap_stops_it(assistant):
    asked = assistant(DELEGATE, READ, token_cap=1)
    with pytest.raises(UsageCapError):
        asked.run_sync("Go")
    assert len(asked.snapshot.requests_in_tree()) == 1


def test_a_model_that_may_not_read_files_has_no_sub_agent_to_do_it(assistant):
    with pytest.raises(ConfigError, match='no skill "sub-agent"'):
        assistant(skills=["sub-agent"], without="files")


def test_the_real_model_delegates_a_task_and_uses_the_answer(granite, tmp_path):
    (tmp_path / "door.txt").write_text("The door code is 4711.\n")
    with start_local(GRANITE, context_window=4096) as server:
        model = model_named(
            "local-model",
            base_url=server.base_url,
            api_key=server.api_key,
            temperature=0,
            max_output_tokens=80,
        )
        # The shell's description has the folder's path, which would make each run's prompt differ.
        options = {"skills": "sub-agent", "without": "shell", "memory": False, "approver": None}
        with Assistant(model, tmp_path, **options) as asked:
            answer = asked.run_sync(
                'Delegate this task: "Read the file door.txt and tell me the door code."'
            )
    (child,) = asked.snapshot.children.values()
    assert ("4711" in child.text, "4711" in answer) == (True, True)
