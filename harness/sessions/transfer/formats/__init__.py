"""Conversations that other programs wrote, with one reader for each format."""
