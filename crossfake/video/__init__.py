"""Choosing and decoding frames."""
