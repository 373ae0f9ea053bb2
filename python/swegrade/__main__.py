"""`python -m swegrade` is the `swegrade` command."""

from swegrade._binary import become_binary

if __name__ == "__main__":
    become_binary()
