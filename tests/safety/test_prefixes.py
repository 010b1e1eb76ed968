"""What one "always" covers. Commands are only classified: none is run."""

import pytest

from harness import ToolCall
from harness.config import SavedPermissions, Settings


@pytest.fixture
def needed(tmp_path):
    (tmp_path / "tests").mkdir()
    permissions = SavedPermissions(Settings(root=str(tmp_path)))
    return lambda text: permissions.needed_for(ToolCall.of("c", "shell", {"command": text}))


@pytest.mark.parametrize(
    ("command", "prefixes"),
    [
        ("pytest", ["pytest"]),
        ("pytest tests -k 'a or b' 2>&1 | tail -20", ["pytest"]),
        ("cd tests && timeout 60 pytest -x test_*.py", ["pytest"]),
        ("bash -c 'pytest -q'", ["pytest"]),
        ("python -m pytest -q", ["python -m pytest"]),
        ("python scripts/check.py --all", ["python scripts/check.py"]),
        ("PYTHONPATH=src CI=1 .venv/bin/pytest -q", ["PYTHONPATH=src .venv/bin/pytest"]),
        ("uv run pytest -q", ["uv run pytest"]),
        ("npm run lint -- --fix && npm test", ["npm run lint", "npm test"]),
        ("ruff check . ; cargo test --all", ["ruff check", "cargo test"]),
        ("git add -A && git commit -m Done", ["git add", "git commit"]),
    ],
)
def test_each_part_that_does_more_than_read_has_a_prefix(needed, command, prefixes):
    assert [" ".join(each.prefix) for each in needed(command)] == prefixes


@pytest.mark.parametrize(
    "command",
    [
        "pytest; rm -rf src",
        "pytest > out.txt",
        "pytest $(cat list)",
        "pytest $ARGS",
        "pytest &",
        "pytest .env",
        "pytest && cat /etc/passwd",
        "cd /srv && pytest",
        "PATH=. ls; PATH=. pytest",
        "sudo pytest",
        "ls | xargs pytest",
        "python -m pytest; python -c 'print(1)'",
        "python - <<END\nprint(1)\nEND",
        "uv run --with other pytest",
        "uv run rm a",
        "uv run python -c 1",
        "git -c core.pager=x commit",
        "git config alias.x y",
        "git push",
        "npm install left-pad",
        "sed -i s/a/b/ file",
        "cp a b",
        "deno eval 1",
        "docker run alpine ls",
        "gh api user",
        "psql -c 'select 1'",
        "patch -p1",
        "alembic --version",
        "./py* -q",
        "pytest 'unclosed",
    ],
)
def test_a_command_with_any_other_reason_to_ask_is_covered_only_as_a_whole(needed, command):
    assert [(each.command, each.prefix) for each in needed(command)] == [(command, ())]


@pytest.mark.parametrize(
    ("allowed", "later", "covered"),
    [
        ("pytest", "pytest missing -q", True),
        ("pytest", "pytest-other", False),
        ("pytest", "./pytest", False),
        ("pytest", "LD_PRELOAD=x pytest", False),
        ("pytest", "pytest && make deploy", False),
        ("pytest", "pytest > out", False),
        ("npm run lint", "npm run deploy", False),
        ("pytest > out", "pytest", False),
        ("git switch main", "git switch -c other", True),
        ("git switch main", "git switch -c my-fix", True),
        ("git switch main", "git switch --discard-changes main", False),
        ("git switch main", "git switch -qf main", False),
        ("git switch main", "git switch -C main", False),
        ("git merge other", "git merge --abort", False),
        ("git tag v2", "git tag -d v1", False),
        ("git mv a b", "git mv -f a b", False),
        ("git commit -m Done", "git commit -m 'Do not switch -f'", True),
        ("gh pr view 1", "gh pr view 2", True),
        ("gh pr view 1", "gh pr merge 1", False),
        ("aws s3 ls", "aws s3 rm s3://a", False),
        ("gcloud compute instances list", "gcloud compute instances delete a", False),
        ("python -m pip list", "python -m pip uninstall a", False),
        ("python manage.py test", "python manage.py test app", True),
        ("python manage.py test", "python manage.py flush", False),
        ("python -m pytest tests", "python -m pytest -q", True),
        ("pnpm dlx tsc", "pnpm dlx other", False),
        ("uv tool run ruff", "uv tool run other", False),
        ("coverage run -m pytest", "coverage run other.py", False),
        ("java -jar a.jar", "java -jar b.jar", False),
    ],
)
def test_a_permission_covers_only_commands_that_start_with_its_words(
    needed, allowed, later, covered
):
    [given] = needed(allowed)
    assert all(map(given.covers, needed(later))) is covered
