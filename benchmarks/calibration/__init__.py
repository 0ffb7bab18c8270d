"""How often the engine is wrong. docs/evidence.md has the commands and the figures."""
