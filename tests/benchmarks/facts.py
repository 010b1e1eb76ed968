"""What a real model remembers after compaction: python -m tests.benchmarks.facts

Twenty facts are planted in a conversation, half in the user's messages and half in tool results.
Each policy lives through it behind the same server, which plays the assistant's scripted part and
passes any other request, such as one for a summary, to the local model. That model is then asked
for each fact, after the policy's last view.

Each policy has a process of its own, so `--checkout DIR` can measure another version of Harness.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer

from openai import OpenAI

from harness import Runner, RunSnapshot
from harness.middleware import AutoCompact, SlidingWindow

MODEL = "ibm-granite/granite-4.0-350m"
BUDGET, SUMMARY_TOKENS, ANSWER_TOKENS = 800, 160, 24
LAST_MESSAGE = "I have a question."

TOLD = [
    "locker number", "room number", "badge number", "parking space", "phone extension",
    "invoice number", "flight number", "door code", "ticket number", "seat number",
]  # fmt: skip
SERVICES = [
    "billing", "search", "mail", "login", "upload", "backup", "report", "chat", "video", "map",
]  # fmt: skip
REPLIES = [
    "Noted. I will keep that in mind while we go through the services one at a time. Tell me "
    "which one you would like to look at next, and I will fetch its record for you.",
    "Thank you, I have that. Nothing in it changes the plan for the review, so we can carry on "
    "with the next service whenever you are ready to name it.",
    "Understood. So far the review has found nothing that needs urgent work, and I will say so "
    "as soon as a record shows anything unusual.",
]
RECORD = """\
service: {service}
status: healthy, and no alerts are open
owner: the platform team, who review it every quarter
port: {value}
deploys: rolling, from the main branch, after the tests pass
logs: kept for a month, then moved to cold storage
backups: taken every night, and restored in a drill twice a year
access: staff only, through the company's single sign-on
notes: the last review asked for no changes, and its dashboard is up to date"""


@dataclass(frozen=True)
class Fact:
    """A planted number, and the turn that plants it."""

    value: str
    question: str
    said: str
    reply: str
    service: str = ""
    """The service whose record holds it, if the user didn't say it."""


def planted(seed):
    rng = random.Random(seed)
    values = map(str, rng.sample(range(1_000, 10_000), 20))
    for thing, service in zip(rng.sample(TOLD, 10), rng.sample(SERVICES, 10), strict=True):
        value = next(values)
        said = f"Before I forget, my {thing} is {value}."
        yield Fact(value, f"What is my {thing}?", said, rng.choice(REPLIES))
        question = f"What is the port of the {service} service?"
        reply = f"The {service} service is healthy, and its record shows nothing that needs work."
        yield Fact(next(values), question, f"Check the {service} service.", reply, service)


class Assistant:
    """The scripted assistant, in front of the real model. It keeps the last view that it got."""

    def __init__(self, facts, llama):
        self._facts = {fact.said: fact for fact in facts}
        self._client = OpenAI(base_url=llama.base_url, api_key=llama.api_key, timeout=3_600)
        self.view, self.summaries = [], []

    def reply(self, request):
        messages = request["messages"]
        said = next(text_of(each) for each in reversed(messages) if each["role"] == "user")
        if said == LAST_MESSAGE:
            self.view = messages[:-1]
            return {"content": "Go ahead."}
        if not (fact := self._facts.get(said)):
            return self._summary(request)
        if fact.service and messages[-1]["role"] == "user":
            function = {"name": "look_up", "arguments": json.dumps({"name": fact.service})}
            call = {"index": 0, "id": f"call_{fact.service}", "type": "function"}
            return {"tool_calls": [call | {"function": function}]}
        return {"content": fact.reply}

    def _summary(self, request):
        """A summary that runs into the limit counts as whole, for every policy alike."""
        tools = {"tools": request["tools"]} if request.get("tools") else {}
        message = self._ask(request["messages"], SUMMARY_TOKENS, **tools).choices[0].message
        if calls := message.tool_calls:
            return {"tool_calls": [calls[0].model_dump() | {"index": 0}]}
        self.summaries.append(message.content)
        return {"content": message.content}

    def answer(self, fact):
        """The model's answer, and the size of its request. All of them share a cached prefix."""
        question = {"role": "user", "content": f"{fact.question} Answer with the number only."}
        completion = self._ask([*self.view, question], ANSWER_TOKENS)
        return completion.choices[0].message.content or "", completion.usage.prompt_tokens

    def _ask(self, messages, tokens, **options):
        return self._client.chat.completions.create(
            model=MODEL, messages=messages, max_tokens=tokens, temperature=0, **options
        )


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


@contextmanager
def serving(assistant):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            delta = assistant.reply(
                json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            )
            finish = "tool_calls" if "tool_calls" in delta else "stop"
            choice = {"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": finish}
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())
            self.wfile.write(b"data: [DONE]\n\n")

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


def in_harness(middleware):
    def run(url, look_up, messages):
        with Runner("m", base_url=url, tools=[look_up], middleware=middleware) as runner:
            snapshot = RunSnapshot()
            for text in messages:
                snapshot = runner.run_turn_sync(snapshot, text)

    return run


def in_langchain(url, look_up, messages):
    """Its default of 20 recent messages would fill the budget, so it keeps as much as we may."""
    from langchain.agents import create_agent
    from langchain.agents.middleware import SummarizationMiddleware
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model="m", base_url=url, api_key="none", streaming=True, timeout=3_600)
    sizes = {"trigger": ("tokens", BUDGET), "keep": ("tokens", BUDGET * 2 // 5)}
    agent = create_agent(model, [look_up], middleware=[SummarizationMiddleware(model, **sizes)])
    past = []
    for text in messages:
        past = agent.invoke({"messages": [*past, ("user", text)]})["messages"]


POLICIES = {
    "AutoCompact": in_harness([AutoCompact(BUDGET)]),
    "SlidingWindow": in_harness([SlidingWindow(tokens=BUDGET, cut_to=1)]),
    "LangChain": in_langchain,
}


def converse(policy, url, facts):
    def look_up(name: str) -> str:
        """The record of a service."""
        value = next(fact.value for fact in facts if fact.service == name)
        return RECORD.format(service=name, value=value)

    POLICIES[policy](url, look_up, [*(fact.said for fact in facts), LAST_MESSAGE])


def measure(policy, facts, llama, args):
    assistant = Assistant(facts, llama)
    environment = os.environ | ({"PYTHONPATH": args.checkout} if args.checkout else {})
    with serving(assistant) as url:
        options = ["--only", policy, "--seed", str(args.seed), "--converse-with", url]
        subprocess.run([sys.executable, __file__, *options], env=environment, check=True)
    view = "\n".join(map(text_of, assistant.view))
    answers, sizes = zip(*map(assistant.answer, facts), strict=True)
    right = [fact for fact, answer in zip(facts, answers, strict=True) if fact.value in answer]
    from_tools = sum(bool(fact.service) for fact in right)
    if args.verbose:
        print(*assistant.summaries, view, answers, sep="\n\n")
    print(
        f"| {policy} | {len(assistant.summaries)} | {max(sizes)} "
        f"| {sum(fact.value in view for fact in facts)} | {len(right) - from_tools} "
        f"| {from_tools} | {len(right) / len(facts):.0%} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=POLICIES)
    parser.add_argument("--seed", type=int, default=0, help="for the numbers and their order")
    parser.add_argument("--checkout", help="a folder with the harness package to measure")
    parser.add_argument("--verbose", action="store_true", help="show summaries, view and answers")
    parser.add_argument("--converse-with", help=argparse.SUPPRESS)
    args = parser.parse_args()
    facts = list(planted(args.seed))
    if args.converse_with:
        converse(args.only, args.converse_with, facts)
        return

    from harness.models.local.server import start_local  # Other versions have it elsewhere.

    print("| Policy | Summaries | Tokens | Facts in view | User's | Tools' | Answered |")
    print("|---" * 7 + "|")
    with start_local(MODEL, context_window=2_048) as llama:
        for policy in [args.only] if args.only else POLICIES:
            measure(policy, facts, llama, args)


if __name__ == "__main__":
    main()
