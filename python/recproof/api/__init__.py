"""The calls that users make. Each command of the command line is one of them."""
