import base64

import pytest

from harness import File, Image
from tests.support.live_server import problem
from tests.support.pdfs import pdf

pytestmark = pytest.mark.anyio

PNG = b"\x89PNG\r\n\x1a\n"


def send(client, files, message="Read", **options):
    given = [{"name": name, "data": base64.b64encode(data).decode()} for name, data in files]
    return client.post("/a/turns", json={"message": message, "files": given}, **options)


async def test_a_turn_takes_pdfs_pictures_and_text_and_lists_a_pdf_without_its_bytes(api, store):
    client = await api()
    photo = PNG + bytes(5_000_000)
    answer = await send(client, [("a.pdf", pdf(2)), ("b", photo), ("c.txt", b"Words")])
    assert "[File: c.txt]\n```\nWords" in answer.json()["text"]
    sent = store.load("a").sent(0)[0]
    assert sent.files == (File.from_bytes(pdf(2), "a.pdf"),)
    assert sent.images == (Image.from_bytes(photo),)
    listed = (await client.get("/a")).json()["messages"][0]
    assert listed["files"] == [{"name": "a.pdf", "media_type": "application/pdf", "pages": 2}]


async def test_a_file_needs_no_words_with_it_but_a_turn_needs_one_or_the_other(api):
    client = await api()
    assert (await send(client, [("a.pdf", pdf())], message="")).status_code == 200
    assert problem(await send(client, [], message=" ")) == (422, "invalid")


async def test_a_file_that_cannot_be_read_is_422_and_starts_no_session(api, store):
    client = await api()
    damaged = await send(client, [("a.pdf", pdf()[:50])])
    assert (problem(damaged), "a.pdf is a damaged PDF" in damaged.text) == ((422, "invalid"), True)
    body = {"message": "Read", "files": [{"name": "a.txt", "data": "not base64!"}]}
    assert problem(await client.post("/a/turns", json=body)) == (422, "invalid")
    assert not store.list()


async def test_a_key_that_comes_again_with_another_file_is_refused(api, store):
    client, key = await api(), {"headers": {"Idempotency-Key": "k"}}
    for _ in range(2):
        assert (await send(client, [("a.pdf", pdf(1))], **key)).status_code == 200
    assert problem(await send(client, [("a.pdf", pdf(2))], **key)) == (422, "key_reused")
    assert len(store.load("a").turns) == 1
