"""Real PDFs for tests."""

import io

from pypdf import PdfWriter


def pdf(pages=1, password=None):
    """The bytes of a PDF with that many blank pages."""
    writer, saved = PdfWriter(), io.BytesIO()
    for _ in range(pages):
        writer.add_blank_page(595, 842)
    if password is not None:
        writer.encrypt(password, "the owner's", algorithm="AES-256")
    writer.write(saved)
    return saved.getvalue()
