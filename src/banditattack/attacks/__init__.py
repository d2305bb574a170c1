"""Attacks: weak ones, which cannot observe the arm, strong ones, which can, and budget rules."""
