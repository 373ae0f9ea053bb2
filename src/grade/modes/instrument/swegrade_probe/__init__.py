"""What `--fast` and `--strict` put into a guest. src/probe/ installs it, and writes `orders.py` for each run."""
