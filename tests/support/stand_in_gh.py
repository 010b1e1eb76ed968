"""A stand-in for `gh`, run as a program. It keeps pull requests in a JSON file, reads branches
from a local bare repository, and refuses any flag or field that it doesn't know."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

# A flag that ends in = takes a value. A test compares these with the real help.
FLAGS = {
    "pr create": {"--repo=", "--base=", "--head=", "--title=", "--body-file=", "--draft"},
    "pr edit": {"--repo=", "--title=", "--body-file="},
    "pr list": {"--repo=", "--head=", "--state=", "--limit=", "--json="},
    "pr view": {"--repo=", "--json="},
    "api": {"--hostname=", "--paginate", "--jq=", "--method=", "--input="},
}


def parse(argv):
    command = " ".join(argv[: 1 if argv[0] == "api" else 2])
    flags, words = {}, []
    for argument in argv[len(command.split()) :]:
        name, equals, value = argument.partition("=")
        if not argument.startswith("-"):
            words.append(argument)
        elif name + equals in FLAGS[command]:
            flags[name[2:]] = value
        else:
            sys.exit(f"unknown flag: {name}")
    assert len(words) == (command not in ("pr create", "pr list")), words
    return command, flags, words


def tip(state, branch):
    argv = ["git", "-C", state["remote"], "rev-parse", "-q", "--verify", f"refs/heads/{branch}"]
    return subprocess.run(argv, capture_output=True, text=True).stdout.strip()


def shown(state, pull, fields):
    pull = {**pull, "headRefOid": tip(state, pull["headRefName"])}
    return {field: pull[field] for field in fields.split(",")}


def create(state, flags):
    assert {"title", "body-file"} <= flags.keys(), "gh would prompt"
    assert 0 < len(flags["title"]) <= 256 and flags["body-file"] == "-"
    for pull in state["pulls"]:
        own = pull["headRefName"] == flags["head"] and not pull["isCrossRepository"]
        if own and pull["state"] == "OPEN":
            sys.exit(f"a pull request for branch {flags['head']} already exists")
    if not tip(state, flags["head"]) or not tip(state, flags["base"]):
        sys.exit("pull request create failed: no such branch")
    number = len(state["pulls"]) + 1
    pull = {
        "number": number,
        "url": f"https://github.com/{state['repository']}/pull/{number}",
        "state": "OPEN",
        "isDraft": "draft" in flags,
        "isCrossRepository": False,
        "baseRefName": flags["base"],
        "headRefName": flags["head"],
        "title": flags["title"],
        "body": sys.stdin.buffer.read().decode(),
    }
    state["pulls"].append(pull)
    return pull["url"]


def patch(state, flags, place):
    assert flags == {"hostname": "github.com", "method": "PATCH", "input": "-"}
    changes = json.load(sys.stdin)
    assert changes and changes.keys() <= {"title", "body"}
    assert 0 < len(changes.get("title", "Kept")) <= 256
    for pull in state["pulls"]:
        if place == f"repos/{state['repository']}/pulls/{pull['number']}":
            pull.update(changes)
            return json.dumps(pull)
    sys.exit("gh: Not Found (HTTP 404)")


def answer(state, command, flags, words):
    if command == "pr edit":  # As gh does before 2.82.1.
        sys.exit("GraphQL: Projects (classic) is being deprecated")
    if "method" in flags:
        return patch(state, flags, words[0])
    if command == "api":
        assert flags == {"hostname": "github.com", "paginate": "", "jq": ".[]"}
        place = words[0].removeprefix(f"repos/{state['repository']}/")
        return "\n".join(json.dumps(item) for item in state["api"].get(place, []))
    assert flags["repo"] == f"github.com/{state['repository']}"
    if command == "pr create":
        return create(state, flags)
    if command == "pr list":
        found = [pull for pull in state["pulls"] if pull["headRefName"] == flags["head"]]
        found = [
            pull for pull in found if flags.get("state", "open") in ("all", pull["state"].lower())
        ]
        return json.dumps([shown(state, pull, flags["json"]) for pull in found])
    pull = next((pull for pull in state["pulls"] if str(pull["number"]) == words[0]), None)
    if not pull:
        sys.exit(f"Could not resolve to a PullRequest with the number of {words[0]}.")
    return json.dumps(shown(state, pull, flags["json"]))


def main(file, *argv):
    state = json.loads(Path(file).read_text())
    command, flags, words = parse(argv)
    output = answer(state, command, flags, words)
    mishap = state["after"].pop(command, None)
    Path(file).write_text(json.dumps(state))
    if mishap == "kill":
        os.kill(os.getppid(), signal.SIGKILL)
    if mishap:
        sys.exit("connection reset")
    print(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
