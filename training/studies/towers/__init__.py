"""Intuitive physics on scenes from files, and beside people."""
