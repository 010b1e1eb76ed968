"""A support desk that never stores or sends a card number, and never promises a refund.

export HARNESS_MODEL=gpt-4.1
python checked_support.py "I was charged twice on 4111 1111 1111 1111"
"""

import os
import re
import sys

from harness import CheckContext, FileStore, Host, Message, OutputError, Rejected, Runner

CARD_NUMBER = re.compile(r"\b\d(?:[ -]?\d){12,18}\b")


def hide_cards(message: Message, ctx: CheckContext) -> Message:
    return message.with_text(CARD_NUMBER.sub("[card number]", message.text))


def refuse_passwords(message: Message, ctx: CheckContext) -> None:
    if "my password is" in message.text.lower():
        raise Rejected("Please don't send us your password.")


def promise_no_refund(message: Message, ctx: CheckContext) -> None:
    if "will refund" in message.text.lower():
        raise Rejected("Only the billing team may promise a refund. Offer to pass the case on.")


def main(text: str) -> None:
    with Runner(
        os.environ.get("HARNESS_MODEL"),
        instructions="You answer the customers of a shop.",
        input_checks=[hide_cards, refuse_passwords],
        reply_checks=[promise_no_refund],
    ) as runner:
        try:
            print(Host(runner, FileStore(".sessions")).send_sync("support", text).text)
        except Rejected as rejection:
            print(rejection.reason)
        except OutputError:  # The model's answer was rejected each time.
            print("A colleague will write to you.")


if __name__ == "__main__":
    main(sys.argv[1])
