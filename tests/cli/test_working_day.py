"""A developer's whole loop in a real terminal and a real repository, with a scripted model."""

import subprocess

from tests.support.servers import Call, Say
from tests.support.terminal import both_layouts

FILES = {
    "prices.py": "def discounted(price, percent):\n    return price - percent\n",
    "cart.py": "from prices import discounted\n\nTOTAL = discounted(200, 0.1)\n",
    "check.sh": 'python -B -c "import cart; assert cart.TOTAL == 180" && echo "passed $*"\n',
    "serve.sh": "echo listening; exec sleep 300\n",
}


def calls(name, **arguments):
    return Say(calls=[Call(name, arguments)])


def changed_files(root):
    status = subprocess.check_output(["git", "status", "--porcelain"], cwd=root, text=True)
    return status.split()[1::2]


@both_layouts
def test_a_bug_is_fixed_tested_found_again_and_undone_after_a_restart(
    terminal, chat, server, flags, tmp_path, layout
):
    (root := tmp_path / "shop").mkdir()
    for name, text in FILES.items():
        (root / name).write_text(text)
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for words in ["init", "-qb", "main"], ["add", "-A"], [*identity, "commit", "-qm", "Start"]:
        subprocess.run(["git", *words], cwd=root, check=True)
    checks = ["sh check.sh", "sh check.sh -q | tail -1", "ls && sh check.sh all"]
    server.reply(
        calls(
            "edit_file", path="prices.py", old_text="- percent", new_text="* (1 - percent / 100)"
        ),
        calls("edit_file", path="cart.py", old_text="0.1", new_text="10"),
        *(calls("shell", command=each) for each in checks),
        calls("shell", command="sh serve.sh", background=True),
        "The rebate is now a percentage.",
    )
    command = ("harness", *flags, "--root", str(root), "--skills", "files,shell", *layout)

    terminal.run(*command)
    terminal.wait_for_prompt()
    terminal.enter("/accept-edits")
    terminal.wait_for_prompt("accepts edits")
    terminal.enter("Fix the total")
    for asked, answer in ("sh check.sh", "a"), ("sh serve.sh", "y"):
        terminal.wait_for(f"`{asked} …`")
        terminal.wait_until(lambda screen: screen.endswith("\nAllow?"), "a question")
        terminal.enter(answer)
    screen = terminal.wait_for_prompt("now a percentage")
    assert "passed all" in screen and "running in the background" in screen
    assert changed_files(root) == ["cart.py", "prices.py"]
    terminal.press("C-d")
    assert terminal.exit_code() == 0

    chat(["Something later"], "--root", root)
    terminal.run(*command, "--resume")
    terminal.wait_for("2 sessions")
    terminal.type("rebate")
    assert "Fix the total" in terminal.wait_for("1 session.")
    terminal.press("Enter")
    terminal.wait_for_prompt("Resuming session")
    terminal.enter("/undo")
    terminal.wait_for_prompt("Restored prices.py")
    assert changed_files(root) == []
