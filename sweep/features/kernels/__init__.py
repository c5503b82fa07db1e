"""Compiled loops of the steps. They import numba, so a step imports them only when applied."""
