"""What providers require of a PDF in a request."""

import base64
import re

from tests.support.servers.loopback import require

_DATA_URL = "data:application/pdf;base64,"


def check_pdf(data):
    is_base64 = re.fullmatch(r"[a-zA-Z0-9+/]+=*", data) and len(data) % 4 == 0
    require(is_base64 and b"%PDF-" in base64.b64decode(data)[:1024], "the file is no PDF")


def check_pdf_part(part):
    """In either of OpenAI's APIs."""
    require(part.keys() == {"filename", "file_data"}, f"a file has the keys {sorted(part)}")
    require(part["filename"].lower().endswith(".pdf"), "a PDF's filename must end in .pdf")
    require(part["file_data"].startswith(_DATA_URL), "file_data must be a PDF's data URL")
    check_pdf(part["file_data"].removeprefix(_DATA_URL))
