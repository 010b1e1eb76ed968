import asyncio
import os
import sys

import pytest

from tests.support.live_server import say


@pytest.mark.anyio
async def test_schemathesis_finds_no_server_error(api, store, tmp_path, caplog):
    client = await api()
    await say(client, "hi", "demo")
    # Most generated ids name no session, so most requests are given one that does.
    (tmp_path / "schemathesis.toml").write_text(
        '[dictionaries.ids]\nvalues = ["demo"]\n'
        '[parameters]\n"path.id" = { dictionary = "ids", probability = 0.8 }\n'
        '"body.threadId" = { dictionary = "ids", probability = 0.8 }\n'
        '[[operations]]\ninclude-method = "DELETE"\nparameters = { "path.id" = "other" }\n'
    )
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", "from schemathesis.cli import schemathesis as run; run()"),
        *("run", f"{client.root}/openapi.json", "--seed=1", "--phases=examples,fuzzing"),
        "--max-examples=8",
        "--checks=not_a_server_error,response_schema_conformance,status_code_conformance",
        "--generation-database=none",
        cwd=tmp_path,
        env=os.environ | {"NO_PROXY": "127.0.0.1"},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    report = (await process.communicate())[0].decode()
    assert process.returncode == 0, report
    assert "Tested: 19" in report
    assert not caplog.text  # A failure inside a stream is logged, and its status is still 200.
    assert len(store.load("demo").turns) > 1
