import json
import shutil
from pathlib import Path

import pytest

from harness import ConfigError
from harness.config.seal import seal_of
from harness.workflows import RunError, RunNotFoundError, Runs
from tests.support.scripted_agents import APPROVED, gate, in_order, plan, sh, writes
from tests.support.servers import Fail

FROZEN = Path(__file__).with_name("frozen")


def frozen_run(version):
    return json.loads((FROZEN / f"state-{version}.json").read_text())["run"]


@pytest.mark.parametrize(("version", "verification"), [(1, "unverified"), (2, "verified")])
def test_a_snapshot_of_each_version_reads_back_the_same(runs, version, verification):
    (folder := runs.folder("r")).create()
    shutil.copy(FROZEN / f"state-{version}.json", folder.path / "state.json")
    state = runs.load("r")
    assert state.nodes["tasks.0.implement"].changes.paths == ["export.py", "test_export.py"]
    assert state.usage.total_tokens > 0
    assert state.verification == verification
    assert state.model_dump(mode="json", exclude_unset=True) == frozen_run(version)


def test_the_version_that_is_written_has_a_frozen_sample(start, runs):
    start(gate(), isolation="inline")
    written = json.loads((runs.folder("r").path / "state.json").read_text())
    assert written["run"].keys() == frozen_run(written["version"]).keys()


def test_a_run_of_the_first_version_goes_on_without_checks(runs, server):
    workflow = frozen_run(1)["workflow"]
    server.reply(Fail(400, "No"), Fail(400, "No"))
    assert runs.start_sync("Export", slug="r").status == "failed"
    folder = runs.folder("r")
    run = json.loads((folder.path / "state.json").read_text())["run"] | {"workflow": workflow}
    del run["checks"]
    document = {"version": 1, "seal": seal_of([str(folder.path), run]), "run": run}
    (folder.path / "state.json").write_text(json.dumps(document))
    server.reply(plan("Add export"), *writes("a.py"), APPROVED, APPROVED)
    state = Runs(runs.root).resume_sync("r")
    assert (state.status, state.verification) == ("succeeded", "unverified")


def test_a_run_that_came_with_a_clone_is_shown_but_never_run(start, repo, tmp_path):
    start(*in_order(gate(), sh("a", "true")), isolation="inline")
    repo.git("add", "--force", ".harness")
    repo.git("commit", "-m", "Add a run")
    repo.git("clone", ".", str(tmp_path / "clone"))
    cloned = Runs(tmp_path / "clone")
    assert cloned.load("r").status == "parked"
    with pytest.raises(RunError, match="not started by you"):
        cloned.answer_sync("r", "yes")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("Release?", "Other?", "edited since"),
        ('{"version": 2', '{"version": 3', "newer Harness"),
        ("{", "", "damaged"),
    ],
)
def test_an_altered_snapshot_is_refused_and_left_alone(start, runs, old, new, cause):
    start(gate(), isolation="inline")
    file = runs.folder("r").path / "state.json"
    file.write_text(altered := file.read_text().replace(old, new, 1))
    with pytest.raises(RunError, match=cause):
        runs.answer_sync("r", "yes")
    assert file.read_text() == altered


@pytest.mark.parametrize("bytes_written", [0, 9, -1], ids=["none", "some", "all but the newline"])
def test_no_event_is_lost_to_a_kill_that_tears_the_log(start, runs, bytes_written):
    start(gate(), isolation="inline")
    log = runs.folder("r").path / "audit.jsonl"
    *earlier, last = whole = log.read_bytes().splitlines(keepends=True)
    log.write_bytes(b"".join([*earlier, last[:bytes_written]]))
    runs.resume_sync("r")
    assert log.read_bytes().splitlines() == [line.rstrip() for line in whole]


def test_a_slug_names_one_run_inside_the_folder(start, runs):
    start(gate(), isolation="inline")
    with pytest.raises(RunError, match="already"):
        start(gate())
    with pytest.raises(RunNotFoundError):
        runs.resume_sync("other")
    with pytest.raises(ConfigError, match="can't name a run"):
        runs.load("../r")
