"""Keeping what the file tools change, showing it, and taking it back."""
