"""How good the winners are: their curves, intervals and comparisons."""
