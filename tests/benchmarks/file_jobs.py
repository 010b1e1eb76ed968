"""Small file jobs on a real model: python -m tests.benchmarks.file_jobs [--jobs 0:12] [--show]

Each job gives a new Assistant, with its defaults, one prompt in a fresh copy of a small project.
Every change to a file is approved, and nothing else is. It uses public names only, so it also runs
against an earlier release.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

from harness import Assistant, HarnessError
from harness.models import model_named
from tests.benchmarks.file_job_list import JOBS, Outcome

FILE_CHANGES = {"write_file", "edit_file", "mkdir", "move", "delete"}


class FileChangesOnly:
    """An approver that lets no command run and no page be fetched."""

    def approve(self, call, ctx):
        return call.name in FILE_CHANGES


def attempt(job, model, root):
    """Whether the job was done right, and the conversation."""
    shutil.rmtree(root, ignore_errors=True)
    for name, text in job.files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    assistant = Assistant(model, root, approver=FileChangesOnly())
    try:
        answer = assistant.run_sync(job.prompt)
    except HarnessError:
        if not assistant.snapshot.turns[-1].stop_reason:
            raise
        answer = ""  # A turn that was stopped may still have changed the files rightly.
    paths = filter(Path.is_file, root.rglob("*"))
    files = {path.relative_to(root).as_posix(): path.read_text() for path in paths}
    return job.is_right(Outcome(answer, job.files, files)), assistant.snapshot.transcript


def show(transcript):
    for message in transcript:
        calls = "".join(f"{call.name}({call.arguments})" for call in message.tool_calls)
        print(f"    {message.role}: {(message.text + calls)[:300]!r}")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--model", default="local/ibm-granite/granite-4.0-350m")
    parser.add_argument("--jobs", default=":", help="a slice of the list, such as 0:12")
    parser.add_argument("--show", action="store_true", help="print each conversation")
    options = parser.parse_args()
    chosen = slice(*(int(each) if each else None for each in options.jobs.split(":")))
    model = model_named(options.model, temperature=0, max_output_tokens=250)
    results = []
    with tempfile.TemporaryDirectory() as folder:
        # The user's own memory and skills must not take part.
        os.environ.update(XDG_DATA_HOME=f"{folder}/data", XDG_CONFIG_HOME=f"{folder}/config")
        for number, job in list(enumerate(JOBS))[chosen]:
            is_right, transcript = attempt(job, model, Path(folder, "project"))
            results.append(is_right)
            print(f"{number:2} {'right' if is_right else 'WRONG'} {job.prompt}", flush=True)
            if options.show:
                show(transcript[1:])
    print(f"{sum(results)} of {len(results)} right")


if __name__ == "__main__":
    main()
