"""Reads an invoice from a PDF into a typed record.

export HARNESS_MODEL=gpt-4.1
python read_a_pdf.py invoice.pdf
"""

import os
import sys
from datetime import date

from pydantic import BaseModel

from harness import File, Message, Runner, RunSnapshot


class Invoice(BaseModel):
    supplier: str
    due: date
    total: float


def main(path: str) -> None:
    question = Message.user("What does this invoice say?", files=[File.from_file(path)])
    with Runner(os.environ.get("HARNESS_MODEL")) as runner:
        snapshot = runner.run_turn_sync(RunSnapshot(), question, output=Invoice)
    if problem := snapshot.answer_problem():  # Such as a model that reads no PDFs.
        sys.exit(problem.description)
    invoice: Invoice = snapshot.output
    print(f"Pay {invoice.supplier} {invoice.total:.2f} by {invoice.due}.")


if __name__ == "__main__":
    main(sys.argv[1])
