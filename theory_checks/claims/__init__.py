"""Claims declare the methods that fill a table, and compute effects from it. They never simulate."""
