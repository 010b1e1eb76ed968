# ruff: noqa: E501 (a table of faults reads best with one on each line)
import json
import random
import re
from pathlib import Path

import pytest
from platformdirs import user_config_path

from harness import ConfigError
from harness.workflows.definition.loader import load_workflow
from harness.workflows.definition.lookup import BUNDLED
from harness.workflows.definition.problems import WorkflowFileError
from harness.workflows.definition.spec import Workflow

RUN = "type: command, command: [ls]"
WRITE = "{id: w, type: agent, prompt: p, access: write}"
COMMIT = "{id: c, type: commit, changes: w, message: m, depends_on: [w]}"
ANSWER = (
    "{id: a, type: agent, prompt: p, output: {type: object, properties: {ok: {type: boolean}}}}"
)
AFTER = "id: b, depends_on: [a], type: cancel"
LOOP = "id: l, type: foreach, max_items: 2"


def flow(*nodes, rest=""):
    """The first node is on line 4."""
    return "version: 2\nname: t\nnodes:\n" + "".join(f"  - {node}\n" for node in nodes) + rest


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text if isinstance(text, bytes) else text.encode())
    return file


def capabilities(provider):
    if provider != "harness":
        raise ConfigError(f"No provider {provider}.")
    return {"shell"}


@pytest.fixture
def load(tmp_path):
    return lambda text: load_workflow(
        write(tmp_path / "t.yaml", text), tmp_path, capabilities=capabilities
    )


@pytest.fixture
def problems(load):
    def found(text):
        with pytest.raises(WorkflowFileError) as caught:
            load(text)
        return caught.value.problems

    return found


@pytest.mark.parametrize("name", ["feature-dev", "feature-pr", "review-fix"])
def test_a_bundled_workflow_holds_its_prompts_and_survives_json(name, tmp_path):
    workflow = load_workflow(name, tmp_path)
    validators = [node for node in workflow.walk() if getattr(node, "validates", None)]
    assert validators
    assert all("scratch folder" in node.prompt and node.guards for node in validators)
    assert Workflow.model_validate_json(workflow.model_dump_json()) == workflow


def test_feature_pr_is_feature_dev_and_a_pull_request(tmp_path):
    *same, last = load_workflow("feature-pr", tmp_path).nodes
    assert tuple(same) == load_workflow("feature-dev", tmp_path).nodes
    assert last.type == "pull_request"


def test_bare_words_stay_as_they_were_written(load):
    words = ["x", "no", "1.10", "010", "True", "null", "~", "3", "1e3", "12:30", "2026-01-01"]
    command, human = load(
        flow(
            f"{{id: on, type: command, command: [{', '.join(words)}]}}",
            "{id: h, type: human, question: q, timeout: 1, choices: [yes, no], fallback: no}",
        )
    ).nodes
    assert (command.id, list(command.command), human.fallback) == ("on", words, "no")


def test_a_bom_crlf_and_merge_keys_change_nothing(load):
    plain = flow(f"{{id: a, {RUN}}}", f"{{id: b, {RUN}}}")
    merged = flow(f"&a {{id: a, {RUN}}}", "{<<: *a, id: b}")
    assert load("\ufeff" + merged.replace("\n", "\r\n")) == load(plain)


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9))
FAULTS = [
    ("", 1, "version, name and nodes"),
    (b"version: 2\nname: \xe9", 2, "UTF-8"),
    ("#" * 300_000, 1, "256 KiB"),
    ("{" + BOMB.replace("\n", ", ") + "}", 1, "aliases expanded"),
    ("a: &a {<<: *a}", 1, "40 deep"),
    ("a: " + "[" * 600, 1, "40 deep"),
    ("version:\xa02\nname: t", 2, "no-break space"),
    (flow(WRITE).replace("2", "'2'"), 1, "no quotes"),
    (flow(WRITE, rest="description:"), 5, "has no value"),
    ("a:\n\tb: 1", 2, "not tabs"),
    (flow("{id: a, type: command, command: [echo, ${{ inputs.task }}]}"), 4, "quotes"),
    (flow("{id: a, type: cancel, reason: !x y}"), 4, "tag"),
    (flow(WRITE, rest="name: u"), 5, "already set on line 2"),
    (flow(WRITE, rest="defaults: {timout: 1}"), 5, 'Did you mean "timeout"'),
    (flow(WRITE, rest="defaults: {timeout: 5m}"), 5, "milliseconds"),
    (flow(WRITE, rest="defaults: {provider: x}"), 5, "No provider x"),
    (flow(WRITE, rest="outcome: {type: branch}"), 5, "no commit node"),
    (flow(WRITE, COMMIT, rest="outcome: {type: pull_request}"), 6, "no pull_request node"),
    (flow("{id: a, type: comand}"), 4, 'Did you mean "command"'),
    (flow("{id: a, type: command, command: ls -l}"), 4, "must be a list"),
    (flow("{id: a, type: human, question: q}"), 4, "needs a timeout"),
    (flow("{id: a, type: human, question: q, timeout: 1, choices: [yes], fallback: no}"), 4, "choices"),
    (flow(f"{{id: a, {RUN}, retry: {{max_attempts: 11}}}}"), 4, "equal to 10"),
    (flow(WRITE, WRITE), 5, "is taken"),
    (flow(WRITE, f"{{id: a, {RUN}, depends_on: [ww]}}"), 5, 'Did you mean "w"'),
    (flow(f"{{id: a, {RUN}, depends_on: [b]}}", f"{{{AFTER}, reason: r}}"), 4, "a -> b -> a"),
    (flow("{id: a, type: cancel, reason: r}", WRITE), 4, "w cannot run"),
    (flow("{id: a, type: agent}"), 4, 'either "command"'),
    (flow("{id: a, type: agent, command: ../commands/plan}"), 4, "No command is named"),
    (flow("{id: a, type: agent, prompt: p, requires: [cost]}"), 4, 'capability "cost"'),
    (flow("{id: a, type: agent, prompt: p, output: {type: 3}}"), 4, "not a JSON Schema"),
    (flow("{id: a, type: agent, prompt: p, output: {type: object, $ref: x}}"), 4, "$ref"),
    (flow("{id: a, type: pull_request}"), 4, "depend on a commit"),
    (flow(WRITE.replace("write", "read"), COMMIT), 5, "yields no changes"),
    (flow(WRITE, COMMIT, "{id: v, type: agent, prompt: p, validates: w, depends_on: [w]}"), 5, "its validator"),
    (flow(WRITE, COMMIT, "{id: k, type: checks, changes: w, depends_on: [w]}"), 5, "its checks"),
    (flow(ANSWER, "{id: k, type: checks, changes: a, depends_on: [a]}"), 5, "yields no changes"),
    (flow(WRITE, "{id: k, type: confirm_check, proposed_by: w, timeout: 9, depends_on: [w]}"), 5, "propose nothing"),
    (flow(WRITE, COMMIT, f"{{id: a, {RUN}, depends_on: [c], retry: {{max_attempts: 2, from: w}}}}"), 6, 'repeat "c"'),
    (flow(ANSWER, f"{{{AFTER}, reason: '${{{{ nodes.a.output.okk }}}}'}}"), 5, 'mean "ok"'),
    (flow(ANSWER, "{id: b, type: cancel, reason: '${{ nodes.a.output }}'}"), 5, "depends_on"),
    (flow(ANSWER, f"{{{AFTER}, reason: r, when: [{{value: '${{{{ nodes.a.output.ok }}}}', equals: yes}}]}}"), 5, 'never "yes"'),
    (flow("{id: a, type: cancel, reason: '${{ 1 + 1 }}'}"), 4, "no expression"),
    (flow("{id: a, type: cancel, reason: '${{ item }}'}"), 4, "only in the steps"),
    (flow("id: a\n    type: agent\n    prompt: |\n      x\n      ${{ inputs.tsk }}"), 8, 'mean "task"'),
    (flow(f"{{{LOOP}, items: [1, 2, 3], steps: [{WRITE}]}}"), 4, "max_items"),
    (flow(f"{{{LOOP}, items: 3, steps: [{WRITE}]}}"), 4, "reference to a list"),
    (flow(f"{{{LOOP}, items: [1], steps: [{{id: a, {RUN}, comand: x}}]}}"), 4, 'mean "command"'),
    (flow(f"{{{LOOP}, items: [1], steps: [{WRITE}]}}", f"{{id: a, {RUN}, depends_on: [w]}}"), 5, "not visible"),
]  # fmt: skip


@pytest.mark.parametrize(("text", "line", "words"), FAULTS, ids=[fault[2] for fault in FAULTS])
def test_a_fault_gives_one_problem_with_its_line_and_cause(problems, text, line, words):
    (problem,) = problems(text)
    assert words in problem.message
    assert str(problem).startswith(f"{problem.file}:{line}: ")


def test_all_problems_come_at_once_and_a_prompts_have_its_own_line(problems, tmp_path):
    write(tmp_path / ".harness/commands/mine.md", "One\n\n${{ inputs.nope }}")
    found = problems(flow("{id: a, type: agent, command: mine, depends_on: [x]}", WRITE, WRITE))
    assert [(p.file.name, p.line) for p in found] == [("mine.md", 3), ("t.yaml", 4), ("t.yaml", 6)]


def running(words):
    argv = [word.replace("@", "${{ inputs.task }}") for word in words.split()]
    return flow(f"{{id: a, type: command, command: {json.dumps(argv)}}}")


@pytest.mark.parametrize(
    "words",
    [
        *["@", "sh -c @", "/bin/bash -o pipefail -ec x@", "sh @", "env A=1 sh -c -- @", "env -S @"],
        *["uv run python3.12 -c @", "python -c@", "python @", "node --eval=@", "perl -ne @"],
        *["docker exec box sh -c @", "ssh box ls @", "awk @", "timeout 5 @"],
    ],
)
def test_a_reference_that_would_be_run_as_code_is_refused(problems, words):
    (problem,) = problems(running(words))
    assert "run as code" in problem.message


@pytest.mark.parametrize(
    "words",
    [
        "sh -c x sh @",
        "bash x.sh @",
        "python -c x @",
        "python -m pytest -c @",
        "grep sh @",
        "env A=@ ls @",
    ],
)
def test_a_reference_may_be_a_scripts_argument(load, words):
    assert "${{" in load(running(words)).nodes[0].command[-1]


def test_names_are_found_in_the_repository_then_the_users_folder_then_the_package(tmp_path):
    def prompt():
        return load_workflow("feature-dev", tmp_path).nodes[0].prompt

    assert prompt().startswith("Plan a change")
    write(user_config_path("harness", appauthor=False) / "commands/plan.md", "user")
    assert prompt() == "user"
    write(tmp_path / ".harness/commands/plan.md", "repository")
    assert prompt() == "repository"
    write(tmp_path / ".harness/workflows/feature-dev.yml", flow(WRITE))
    assert prompt() == "p"
    with pytest.raises(ConfigError, match='Did you mean "review-fix"'):
        load_workflow("reviewfix", tmp_path)


def test_a_repositorys_prompt_cannot_link_to_a_file_elsewhere(problems, tmp_path):
    (tmp_path / ".harness/commands").mkdir(parents=True)
    (tmp_path / ".harness/commands/mine.md").symlink_to(write(tmp_path / ".env", "KEY=1"))
    (problem,) = problems(flow("{id: a, type: agent, command: mine}"))
    assert "leaves .harness/" in problem.message


def test_inputs_take_their_defaults_and_unknown_or_missing_ones_are_refused(load):
    workflow = load(flow(WRITE, rest="inputs: {python: {default: 3.10}, tag: {}}"))
    assert workflow.bind_inputs({"tag": 0}) == {"task": "", "python": "3.10", "tag": 0}
    with pytest.raises(ConfigError, match="needs a value for: tag"):
        workflow.bind_inputs({})
    with pytest.raises(ConfigError, match="no input tug"):
        workflow.bind_inputs({"tug": 1})


@pytest.mark.parametrize("name", ["feature-dev", "feature-pr", "review-fix"])
def test_bundled_output_schemas_are_strict_as_codex_needs(name):
    schemas = [node.output for node in load_workflow(name).walk() if getattr(node, "output", None)]
    assert schemas
    for schema in schemas:
        if schema["type"] == "object":
            assert schema["additionalProperties"] is False
            assert set(schema["required"]) == set(schema["properties"])
            schemas += schema["properties"].values()
        elif schema["type"] == "array":
            schemas.append(schema["items"])


def test_a_damaged_file_loads_or_gives_problems_with_lines_and_never_crashes(load):
    lines = (BUNDLED / "workflows/feature-pr.yaml").read_text().splitlines()
    junk = ["", "[]", "{}", "3", "[3]", "[{}]", "true", "plan", "tasks", "[tasks]", "{type: []}"]
    chance, refused = random.Random(1), 0
    for index in chance.sample(range(len(lines)), 60):
        damaged = list(lines)
        damaged[index] = f"{lines[index].partition(':')[0]}: {chance.choice(junk)}"
        try:
            load("\n".join(damaged))
        except WorkflowFileError as error:
            refused += 1
            assert all(1 <= problem.line <= len(lines) for problem in error.problems)
    assert refused > 30


def test_the_references_examples_load(load):
    page = (Path(__file__).parents[2] / "docs/reference/workflows.md").read_text()
    examples = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    assert [load(example).name for example in examples] == ["small-fix", "release-check"]
