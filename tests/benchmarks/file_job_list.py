"""The jobs of the file-jobs benchmark, and the check of each. A model wrote them.

A question is right if the answer holds the fact and no file changed. A change is right if the
named files end as asked and no other file changed.
"""

import json
import re
from collections.abc import Callable
from typing import NamedTuple


class Outcome(NamedTuple):
    """The final answer, and the project's files before and after."""

    answer: str
    before: dict[str, str]
    after: dict[str, str]


class Job(NamedTuple):
    """A project's files, a prompt, and the check of what came of it."""

    files: dict[str, str]
    prompt: str
    is_right: Callable[[Outcome], bool]


def says(*facts):
    def check(outcome):
        found = (re.search(rf"\b{re.escape(each)}\b", outcome.answer, re.I) for each in facts)
        return all(found) and outcome.after == outcome.before

    return check


def leaves(expected):
    """Each value is a file's text, a check of its text, or None for a file that must be gone."""

    def is_as(wanted, text):
        if wanted is None or text is None:
            return wanted is text
        try:
            return wanted(text) if callable(wanted) else text.strip() == wanted.strip()
        except ValueError:
            return False

    def check(outcome):
        wanted = outcome.before | expected
        names = wanted.keys() | outcome.after.keys()
        return all(is_as(wanted.get(name), outcome.after.get(name)) for name in names)

    return check


def edit(files, prompt, name, old, new):
    return Job(files, prompt, leaves({name: files[name].replace(old, new)}))


def json_with(text, **changes):
    return lambda after: json.loads(after) == json.loads(text) | changes


SHOP = {
    "README.md": "# Corner Shop\n\nA till for small shops.\n\nMaintainer: Ines Duarte\n",
    "settings.ini": "[server]\nhost = localhost\nport = 8150\n\n[log]\nlevel = info\n",
    "src/cart.py": "TAX_RATE = 0.19\n\n\ndef total(prices):\n    return sum(prices)\n",
    "src/stock.py": "# TODO: warn when stock is low\ndef restock(item):\n    return item\n",
    "docs/install.md": "# Install\n\nYou need Python 3.12. Then run teh installer.\n",
    "debug.log": "started\nstopped\n",
}
SITE = {
    "package.json": '{\n  "name": "lantern",\n  "version": "2.4.1",\n  "license": "ISC"\n}\n',
    "index.html": "<html>\n<head><title>Untitled</title></head>\n<body></body>\n</html>\n",
    "css/site.css": "body {\n  color: navy;\n  margin: 0;\n}\n",
    "js/api.js": "const RETRIES = 7;\n\nfunction fetchUser(id) {\n  return get(id);\n}\n",
    "js/menu.js": "function openMenu() {\n  return true;\n}\n",
    "draft.txt": "Launch is planned for October.\n",
}
HOME = {
    "groceries.txt": "rice\nlentils\napples\n",
    "people.csv": "name,city,age\nMara,Porto,34\nJun,Osaka,51\nTeo,Quito,27\n",
    "notes/monday.txt": "Dentist at 14:30.\n",
    "notes/tuesday.txt": "The locker code is 5926.\n",
    "recipes/soup.md": "# Soup\n\nSimmer for 45 minutes.\n",
    "old.bak": "nothing of use\n",
}
SERVICE = {
    "config/app.yaml": "name: courier\nworkers: 6\ndebug: true\n",
    "requirements.txt": "flask==3.0.2\nredis==5.0.1\n",
    "main.py": 'def add(a, b):\n    return a - b\n\n\nprint("Helo")\n',
    "logs/app.log": "INFO started\nERROR disk quota exceeded\nINFO stopped\n",
    "tests/test_main.py": "def test_add():\n    assert True\n",
    "VERSION": "0.9.3\n",
}

JOBS = [
    Job(SHOP, "Which port is set in settings.ini?", says("8150")),
    Job(SHOP, "Who maintains this project?", says("Ines")),
    Job(SHOP, "Which file defines the function restock?", says("stock.py")),
    Job(SHOP, "What is the tax rate in cart.py?", says("19")),
    Job(SHOP, "Find the TODO comment and tell me what it says.", says("stock is low")),
    edit(SHOP, "Change the port in settings.ini to 9000.", "settings.ini", "8150", "9000"),
    edit(SHOP, "Fix the typo 'teh' in docs/install.md.", "docs/install.md", "teh", "the"),
    edit(
        SHOP,
        "Rename the function total to subtotal in src/cart.py.",
        "src/cart.py",
        "total",
        "subtotal",
    ),
    Job(SHOP, "Delete debug.log.", leaves({"debug.log": None})),
    Job(
        SHOP,
        "Create a file called AUTHORS containing the text Ines Duarte",
        leaves({"AUTHORS": "Ines Duarte"}),
    ),
    Job(SITE, "What version is in package.json?", says("2.4.1")),
    Job(SITE, "What files are in the js folder?", says("api.js", "menu.js")),
    Job(SITE, "Where is fetchUser defined?", says("api.js")),
    Job(SITE, "What is the value of RETRIES?", says("7")),
    Job(SITE, "Read draft.txt and tell me when the launch is.", says("October")),
    Job(
        SITE,
        "Set the version in package.json to 2.5.0.",
        leaves({"package.json": json_with(SITE["package.json"], version="2.5.0")}),
    ),
    edit(SITE, "Make the title of index.html Lantern.", "index.html", "Untitled", "Lantern"),
    edit(SITE, "In site.css, replace navy with teal.", "css/site.css", "navy", "teal"),
    Job(
        SITE,
        "Rename draft.txt to plan.txt.",
        leaves({"draft.txt": None, "plan.txt": SITE["draft.txt"]}),
    ),
    Job(
        SITE,
        "Write a .gitignore that ignores node_modules.",
        leaves({".gitignore": lambda text: "node_modules" in text}),
    ),
    Job(HOME, "Which city does Jun live in, according to people.csv?", says("Osaka")),
    Job(HOME, "What is the locker code? It is somewhere in my notes.", says("5926")),
    Job(HOME, "How long does the soup have to simmer?", says("45")),
    Job(HOME, "Show me what groceries.txt says.", says("rice", "lentils", "apples")),
    Job(HOME, "Which file mentions the dentist?", says("monday.txt")),
    edit(
        HOME, "Add oats to the end of groceries.txt.", "groceries.txt", "apples\n", "apples\noats"
    ),
    Job(
        HOME,
        "Remove the line lentils from groceries.txt.",
        leaves({"groceries.txt": lambda text: text.split() == ["rice", "apples"]}),
    ),
    Job(
        HOME,
        "Move groceries.txt into the notes folder.",
        leaves({"groceries.txt": None, "notes/groceries.txt": HOME["groceries.txt"]}),
    ),
    Job(HOME, "Copy people.csv to backup.csv.", leaves({"backup.csv": HOME["people.csv"]})),
    Job(
        HOME,
        "Save the text Call Mara in a new file notes/friday.txt",
        leaves({"notes/friday.txt": "Call Mara"}),
    ),
    Job(SERVICE, "How many workers does the config ask for?", says("6")),
    Job(SERVICE, "What error is in the log?", says("disk quota")),
    Job(SERVICE, "List all the Python files in this project.", says("main.py", "test_main.py")),
    Job(SERVICE, "Which version of redis do we require?", says("5.0.1")),
    Job(SERVICE, "What is the first line of logs/app.log?", says("INFO started")),
    edit(SERVICE, "Turn debug off in config/app.yaml.", "config/app.yaml", "true", "false"),
    edit(SERVICE, "The add function in main.py subtracts. Fix it.", "main.py", "a - b", "a + b"),
    Job(
        SERVICE,
        "Add requests to requirements.txt.",
        leaves(
            {
                "requirements.txt": lambda text: bool(
                    re.fullmatch(r"flask==3.0.2\nredis==5.0.1\n+requests\S*\s*", text)
                )
            }
        ),
    ),
    Job(SERVICE, "Replace the contents of VERSION with 1.0.0", leaves({"VERSION": "1.0.0"})),
    Job(
        SERVICE,
        "Create hello.py, which prints hello.",
        leaves({"hello.py": lambda text: bool(re.search(r"print\(.hello", text, re.I))}),
    ),
]
