"""Turns the methods of an agent class into machine code, and explains what it cannot."""
