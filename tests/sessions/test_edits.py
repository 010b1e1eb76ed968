"""Changes to metadata and middleware state cost what changed, and load as they were given."""

import copy
import json
import random

import pytest

from harness import FileStore


def words(chance, count):
    return " ".join(
        chance.choice(["é", "💶", '"', ""]) + f"{chance.random():.5}" for _ in range(count)
    )


def notes():
    chance = random.Random(1)
    todo = [{"task": words(chance, 10), "done": False} for _ in range(500)]
    return {"text": words(chance, 5000), "todo": todo, "pages": [words(chance, 5000)]}


def text_edit(edit):
    return lambda data: data.update(text=edit(data["text"]))


@pytest.mark.parametrize(
    "change",
    [
        text_edit(lambda text: text + "more"),
        text_edit(lambda text: "first" + text),
        text_edit(lambda text: text[100:] + "a window that slides"),
        text_edit(lambda text: f"A{text[1:9000]}B{text[9010:]}C"),
        lambda data: data["todo"][-1].update(done=True) or data["todo"].append({"task": "new"}),
        lambda data: data["todo"][0].update(done=True) or data["todo"][300].update(done=True),
        lambda data: data["todo"].append(data["todo"].pop(0)),
        lambda data: data["todo"].insert(0, {"task": "new"}),
        lambda data: data["todo"].pop(250),
        lambda data: data["pages"].append(data["pages"].pop() + "more"),
    ],
)
@pytest.mark.parametrize("field", ["metadata", "middleware_state"])
def test_a_small_change_to_a_large_value_makes_a_small_line(store, field, change):
    change(changed := notes())
    with store.open("a") as session:
        for value in (notes(), changed):
            session.checkpoint(session.snapshot.revised(**{field: {"notes": value}}))
    assert len([*store.read_journal("a")][-1]) < 600
    assert getattr(FileStore(store.dir).load("a"), field) == {"notes": changed}


def mutated(chance, value):
    if chance.random() < 0.02:
        return chance.choice([1, 1.0, True, None, "", [], words(chance, 300), [0, 1] * 400])
    if isinstance(value, dict):
        items = [(key, mutated(chance, each)) for key, each in value.items()]
        return dict(chance.sample(items, len(items)) if chance.random() < 0.1 else items)
    if not isinstance(value, (str, list)) or not value:
        return value
    for _ in range(chance.randrange(4)):
        at, source = chance.randint(0, len(value)), chance.randint(0, len(value))
        taken = copy.deepcopy(value[source : source + chance.randrange(9)])
        value = value[:at] + taken + value[at + chance.randrange(9) :]
    if isinstance(value, list):
        return [mutated(chance, each) if chance.random() < 0.02 else each for each in value]
    return value


@pytest.mark.parametrize("seed", range(5))
def test_any_series_of_changes_loads_with_its_types_and_order(store, seed, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    chance, value = random.Random(seed), notes() | {"bits": [0, 1] * 400, "same": "ab" * 900}
    with store.open("a") as session:
        for _ in range(25):
            value = {key: mutated(chance, each) for key, each in value.items()}
            session.checkpoint(session.snapshot.revised(metadata=value))
            assert json.dumps(store.load("a").metadata) == json.dumps(value)
    assert json.dumps(FileStore(store.dir).load("a").metadata) == json.dumps(value)


@pytest.mark.parametrize(("length", "version"), [(100, 1), (10_000, 2)])
def test_only_a_splice_marks_a_session_as_version_2(store, length, version):
    with store.open("a") as session:
        for text in ("x" * length, "x" * length + "y"):
            session.checkpoint(session.snapshot.revised(metadata={"notes": text}))
    assert json.loads(next(store.read_journal("a")))["version"] == version
