"""A stand-in for `python -m swebench.harness.run_evaluation`, with the same flags."""

from swegrade._binary import become_binary
from swegrade.harness.run_evaluation import main

__all__ = ["main"]

if __name__ == "__main__":
    become_binary("run_evaluation")
